"""What a reviewer needs to know of a turn, and what becomes of their review."""
