"""Turns untrusted text into markup that stays text. Shared by the window and the exports."""
