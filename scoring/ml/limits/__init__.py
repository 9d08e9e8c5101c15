"""Limits on values: fixed in the type file, or learned from failures."""
