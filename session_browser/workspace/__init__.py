"""The only code that writes in a user's project."""
