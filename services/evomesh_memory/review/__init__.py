"""What people who check answers need: the queue, the search, and each job's figures."""
