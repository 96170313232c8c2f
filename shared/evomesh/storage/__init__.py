"""Redis: its client, its key prefixes and the tables that several services read."""
