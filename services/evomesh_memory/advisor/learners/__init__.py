"""What is fitted to a job's cases, and proposes answers with no model call."""
