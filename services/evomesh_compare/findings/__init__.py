"""Turns the runs' results into scores, a verdict, tables and the report."""
