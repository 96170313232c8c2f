"""Validates values against a user's JSON schema, within a limit on processor time."""
