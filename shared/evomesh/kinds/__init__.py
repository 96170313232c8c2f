"""The kinds of answer, a file each. `registry.kind_of` gives the kind of a form."""
