"""Finding faulty agents, and letting them return."""
