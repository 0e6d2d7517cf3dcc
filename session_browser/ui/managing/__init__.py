"""Commands that change the archive. None of them touches a project's files."""
