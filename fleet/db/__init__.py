"""The SQL that the ORM is too slow for, and shared queries."""
