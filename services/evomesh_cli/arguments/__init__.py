"""Declares the commands' options and help, apart from their code so that `--help` is quick."""
