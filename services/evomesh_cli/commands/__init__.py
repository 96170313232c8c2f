"""Carries out each command. `main` imports these late, so that `--help` is instant."""
