"""Work that waits in the database, and how workers hear of it."""
