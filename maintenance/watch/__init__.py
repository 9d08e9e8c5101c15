"""What the passing of time does to alerts. The scheduler runs it every few seconds."""
