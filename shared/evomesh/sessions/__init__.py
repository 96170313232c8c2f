"""Giving agents work, and leasing the edges that it needs."""
