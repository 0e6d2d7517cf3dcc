"""One module or package per agent, and the code that they share."""
