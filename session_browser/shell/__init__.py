"""What a shell command does to files, worked out from its text. Nothing is ever run."""
