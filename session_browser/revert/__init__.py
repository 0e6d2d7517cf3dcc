"""Takes changes back: plan without side effects, apply all or nothing, undo, recover."""
