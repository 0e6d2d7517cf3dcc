"""Writes a session out as Markdown, HTML, JSON or a patch."""
