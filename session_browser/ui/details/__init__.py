"""Panels that show what a session carries beside its conversation."""
