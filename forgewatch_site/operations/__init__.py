"""What keeps an installation sound: its health, backups, retention and change log."""
