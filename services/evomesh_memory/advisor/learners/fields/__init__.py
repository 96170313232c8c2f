"""What a job of extraction has shown of its fields: checks on them, and where they stand."""
