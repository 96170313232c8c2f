"""What is fitted to a job's cases, and proposes values for the parts of an answer."""
