"""Calls MCP servers for agents."""
