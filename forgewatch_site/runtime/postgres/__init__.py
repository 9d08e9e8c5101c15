"""The database back end for PostgreSQL."""
