"""Picks the stored cases that examinations and lessons' trials ask again."""
