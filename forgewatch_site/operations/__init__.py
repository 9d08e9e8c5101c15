"""What keeps an installation sound: its vital signs, backups, retention and audit trail."""
