"""Turns readings into what the heads learn from and judge."""
