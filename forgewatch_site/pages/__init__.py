"""Pages that draw on all three apps."""
