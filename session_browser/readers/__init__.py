"""One module or package per agent, and the shapes they share."""
