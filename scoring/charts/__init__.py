"""Charts as data, for the browser to draw."""
