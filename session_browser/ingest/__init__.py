"""Finds agents' files and copies their sessions into the archive."""
