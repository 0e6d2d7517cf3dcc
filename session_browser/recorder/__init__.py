"""Snapshots a project while an agent works in it, so that changes made by commands become exact edits.

The agent waits for every event, so what `hook/` imports from here keeps to the standard library.
"""
