"""Diff, patch and three-way merge over bytes."""
