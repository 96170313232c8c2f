"""From a task or a correction to its key, and to the grades that need no sandbox or model."""
