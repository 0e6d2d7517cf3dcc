"""The command line: thin callers of the operations that the window uses."""
