"""The commands' options and help texts, apart from their code so that `--help` is quick."""
