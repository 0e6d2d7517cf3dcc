"""One history per file: every edit, version and command in time order, and whose each change is."""
