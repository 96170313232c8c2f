"""Works out what a task asks for, and what its answer is graded against."""
