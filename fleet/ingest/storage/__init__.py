"""Writes checked readings."""
