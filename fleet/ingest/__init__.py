"""The way in for readings: bytes become a `Table`, then checked `Row`s, then stored readings."""
