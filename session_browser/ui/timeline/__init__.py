"""The message timeline."""
