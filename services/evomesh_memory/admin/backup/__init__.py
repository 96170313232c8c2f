"""Copies the whole database to a backup, and back. SQLite and PostgreSQL share the format."""
