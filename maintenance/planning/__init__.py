"""Looks ahead: the next shift and the next planned stop."""
