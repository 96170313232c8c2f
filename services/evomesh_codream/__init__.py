"""CoDream: when to dream, whether a lesson holds, and who receives it."""
