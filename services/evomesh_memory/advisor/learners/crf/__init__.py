"""The tagger's conditional random fields, and their training."""
