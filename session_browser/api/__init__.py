"""Async access to the archive, for any asyncio loop."""
