"""How figures, times and tables are written for people."""
