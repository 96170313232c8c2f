"""Finds a task's columns in the nested rows that other tools export."""
