"""Raises alerts, and moves them through their states."""
