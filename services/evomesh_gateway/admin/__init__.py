"""Finishes a `forget` outside memory: in the other services, and in NATS's and Redis's files."""
