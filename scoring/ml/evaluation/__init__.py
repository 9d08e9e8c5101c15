"""Measures models, methods and data. Nothing here gives a verdict."""
