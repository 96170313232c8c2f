"""A job's graded cases, as its learners see them."""
