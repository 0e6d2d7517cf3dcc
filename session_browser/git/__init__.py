"""All access to git: a project's repository, and the private stores in which agents keep snapshots."""
