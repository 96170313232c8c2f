"""The types of the public HTTP API. They depend on nothing that the pool stores."""
