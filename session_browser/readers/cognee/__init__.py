"""cognee's session cache, as Python cognee 1.6.6 and the Rust crate cognee-session wrote it in December 2026.

Nothing is versioned. Entries are edited and deleted in place and expire after a week, so a source is always
read whole. The Rust layouts follow that crate's source; we have no recording of them.
"""

from session_browser.readers.cognee.reader import CogneeReader

__all__ = ["CogneeReader"]
