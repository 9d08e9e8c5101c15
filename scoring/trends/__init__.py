"""The pages that show a machine type's data."""
