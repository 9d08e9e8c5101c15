"""Imports whole files, and takes them back."""
