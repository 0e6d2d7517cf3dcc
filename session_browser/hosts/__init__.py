"""Other machines: their agents' session files are copied over SSH, and imported from the copy."""
