"""The ways in which an agent can work a task. A new one is one file."""
