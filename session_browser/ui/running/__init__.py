"""Continuing a session with an agent, and serving the HTTP API."""
