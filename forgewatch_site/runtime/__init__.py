"""Starts and runs the processes of an installation."""
