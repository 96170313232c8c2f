"""Meta-SAG's loop: evaluate, generate, validate and deploy."""
