"""Keeps every task, grade and lesson in the database, and serves them to the other services."""
