"""Plain typed records and errors, shared by every layer."""
