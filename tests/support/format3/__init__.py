"""What release 0.3 stored: homes on SQLite and PostgreSQL, a backup and an export."""
