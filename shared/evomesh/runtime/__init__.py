"""The skeleton that every service runs in."""
