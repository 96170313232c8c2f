"""Provides the `evomesh` command."""
