"""A service's threads, child processes and log, whether or not it has a process to itself."""
