"""Prints and writes the commands' output."""
