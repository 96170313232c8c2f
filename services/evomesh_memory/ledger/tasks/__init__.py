"""A task's record, from its submission to its expiry."""
