"""Takes a home of format 1 into the database: its Redis keys, its queues and its snapshots."""
