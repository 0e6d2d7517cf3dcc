"""`hook event AGENT`: what an agent calls. It only spools files, and never opens the archive."""
