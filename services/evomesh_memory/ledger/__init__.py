"""What cannot be rebuilt: jobs, tasks, grades and lessons. It imports no learner."""
