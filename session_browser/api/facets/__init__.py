"""The parts of the public `Store`, one subject each."""
