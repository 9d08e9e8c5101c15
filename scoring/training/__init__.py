"""Makes, studies and adjusts models."""
