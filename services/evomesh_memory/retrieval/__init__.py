"""What memory brings to a task: its own answer, and what each member is shown."""
