"""NATS: connections, subjects, consumers and permissions."""
