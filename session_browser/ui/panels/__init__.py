"""Pages that take the place of the diff pane."""
