"""The chance that an answer is right, learned from answers made before their grades."""
