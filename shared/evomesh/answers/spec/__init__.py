"""What a task asks for, and what its answer is graded against."""
