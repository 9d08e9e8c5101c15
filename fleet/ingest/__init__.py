"""The way in: a file becomes `Table`s, then checked `Row`s, then stored readings."""
