"""Tandem's sessions. Written from its source at 0.4.16 and 0.7.2, in December 2026."""

from session_browser.readers.tandem.reader import SECRET_FILES, TandemReader

__all__ = ["SECRET_FILES", "TandemReader"]
