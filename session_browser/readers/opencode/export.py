"""The document that `opencode export` prints: one session, without its snapshots."""

from session_browser.readers.opencode.database import Entry, Header, Message, Part, Storage, digest, time_of
from session_browser.readers.opencode.files import header_from
from session_browser.readers.opencode.version2 import as_version1
from session_browser.readers.values import Json, as_list, as_object, as_text


def is_export(document: Json) -> bool:
    name = as_text(as_object(document.get("info")).get("id")) or ""
    return name.startswith("ses") and isinstance(document.get("messages"), list)


class Export(Storage):
    def __init__(self, document: Json) -> None:
        super().__init__()
        info = document["info"]
        header = header_from({"directory": as_object(info.get("location")).get("directory")} | info)
        self.headers, self._messages = {header.id: header}, {}
        for number, given in enumerate(map(as_object, document["messages"])):
            data = as_object(given.get("info")) or given
            entry = Entry(as_text(data.get("id")) or f"#{number}", time_of(data, "created"), digest(given))
            parts = map(as_object, as_list(given.get("parts")))
            named = [
                Part(as_text(part.get("id")) or f"{entry.id}:{at}", part) for at, part in enumerate(parts)
            ]
            is_old = "info" in given
            message = (
                Message(entry.id, entry.time, data, named) if is_old else as_version1(entry, data, header)
            )
            self._messages[entry] = message

    def stamps(self) -> dict[str, bytes]:
        return {name: digest((header, self.entries(name))) for name, header in self.headers.items()}

    def entries(self, session: str) -> list[Entry]:
        return list(self._messages)

    def load(self, session: str, entry: Entry) -> Message:
        return self._messages[entry]

    def family(self, header: Header) -> list[str]:
        return []

    def author(self, fork: Header, time: int) -> str | None:
        return None
