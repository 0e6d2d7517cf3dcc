"""What the window asks of the archive. Nothing here imports Qt."""
