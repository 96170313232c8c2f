"""Finds or installs the programs that a pool needs."""
