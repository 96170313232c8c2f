"""Reads the files that only commands take: jobs, choices and feedback."""
