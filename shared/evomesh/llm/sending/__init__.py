"""Gets a request to a server: connections, retries, fallbacks and limits on calls."""
