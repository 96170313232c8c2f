"""Reads each format of file into records."""
