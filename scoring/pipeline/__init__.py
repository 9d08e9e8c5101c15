"""The way from a stored reading to its assessment."""
