"""See what a coding agent did, turn by turn, and take back one turn without losing later work."""

__version__ = "0.1.0"
