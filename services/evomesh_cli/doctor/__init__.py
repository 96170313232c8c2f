"""Checks the set-up for `evomesh doctor`. It changes nothing and downloads nothing."""
