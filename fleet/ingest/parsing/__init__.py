"""Turns the cells of a table into checked values."""
