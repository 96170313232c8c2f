"""Each job's learners and confidence, kept true to the database, and put to a task."""
