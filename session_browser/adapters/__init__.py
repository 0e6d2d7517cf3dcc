"""The store as the history of an agent framework. Each module needs the extra of its name."""
