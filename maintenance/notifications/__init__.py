"""Tells receivers of alerts and work. Rows are written with the change, and sent afterwards."""
