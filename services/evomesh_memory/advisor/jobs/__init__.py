"""Each job's classifier and confidence, kept true to the database, and put to a task."""
