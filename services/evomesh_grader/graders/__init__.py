"""The built-in graders, and calls to the user's own."""
