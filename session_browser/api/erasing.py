"""Erases one text, such as a leaked secret, from everything that the app has stored."""

from session_browser.domain.errors import Busy, Invalid
from session_browser.domain.text import count
from session_browser.hosts import mirror
from session_browser.recorder import forgetting
from session_browser.store import erased, rewriting, sessions
from session_browser.store.archive import Archive
from session_browser.store.erased import Eraser

WARNING = (
    "It is erased from every session, from search, from the revert history and from the recorder, and later "
    "imports leave it out. An edit that holds it loses its exact bytes. Agents' own files, your projects and "
    "your backups keep it, so a leaked key still has to be revoked."
)


def erase_text(archive: Archive, text: str) -> str:
    """Says what was done. It is safe to repeat, which also finishes one that was cut off."""
    text = text.strip()
    if len(text) < erased.SHORTEST or "\n" in text or not text.isprintable() or text in erased.MARK:
        raise Invalid(f"Give one line of at least {erased.SHORTEST} characters, or it would match by chance.")
    eraser, result = Eraser(erased.forms(text)), rewriting.Erasure()
    with archive.writing(durable=True):  # first, so that an import that is under way leaves it out
        erased.remember(text)
        session_ids = [session.id for session in sessions.listing(everything=True)]
    for session_id in session_ids:
        with archive.writing():
            rewriting.erase_bodies(session_id, eraser, result)
    with archive.writing(durable=True):
        rewriting.erase_elsewhere(text, result)
    rewriting.purge(archive)
    result.others += mirror.scrub(archive, eraser=eraser)
    try:
        result.others += forgetting.erase(archive, eraser)
    except TimeoutError:
        raise Busy(
            "The text is erased from the archive, but the recorder is busy. Erase it once more."
        ) from None
    return _described(result, archive)


def _described(result: rewriting.Erasure, archive: Archive) -> str:
    counts = ((result.messages, "message"), (result.edits, "edit"), (result.others, "other place"))
    places = ", ".join(count(*each) for each in counts if each[0])
    said = [f"Erased from {places}." if places else "It was not found. Later imports will leave it out."]
    said += ["Those edits no longer have their exact bytes."] * bool(result.edits)
    said += [f"{count(result.reverts, 'revert')} can no longer be undone."] * bool(result.reverts)
    return " ".join(
        said + [f"{copy} was not changed, and may hold it." for copy in archive.copies("damaged")]
    )
