"""A job's `max_error`: the confidence from which its answers can be trusted."""
