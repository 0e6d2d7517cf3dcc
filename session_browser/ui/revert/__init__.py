"""Previewing, applying and undoing reverts."""
