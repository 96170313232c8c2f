"""How a job's evidence passes from one version to the next."""
