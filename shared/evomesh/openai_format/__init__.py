"""What a request to OpenAI asks for, as the fields of a task. The API and task files use it."""
