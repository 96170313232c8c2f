"""The settings, and the layout of the home folder."""
