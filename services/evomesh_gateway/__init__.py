"""The ways into the pool: the HTTP API, the OpenAI-compatible API and the bus."""
