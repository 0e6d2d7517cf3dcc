"""Random files and edits, full of what misleads a diff: repeated lines and blocks, and odd bytes."""

from session_browser.diff.lines import BOM, split

COMMON = [b"", b"", b"}", b"    return None", b"x = 1", b"x = 2", b"\tpass", b"else:"]
ODD = [b"caf\xe9 \xb2", b"form\x0cfeed", b"lone\rreturn", "\u2028".encode(), b"\\ No newline", b"-- a", b"+b"]


class Author:
    """Writes and edits one file in one style. `random` is a `random.Random`."""

    def __init__(self, random, *, binary=False, repeats=None):
        self.random = random
        self._ends = random.choice([[b"\n"], [b"\n"], [b"\r\n"], [b"\n", b"\r\n"]])
        self._repeats = random.choice([0.1, 0.4, 0.9]) if repeats is None else repeats
        self._odd = ODD + [b"nul\0"] * (binary and random.random() < 0.3)

    def file(self):
        data = b"".join(self._lines(self.random.choice([0, 1, 4, 12, 30, 30, 60, 60])))
        data = data.rstrip(b"\r\n") if self.random.random() < 0.2 else data
        return BOM + data if self.random.random() < 0.15 else data

    def edit(self, data):
        """A different file: some lines changed, added, removed, copied or moved."""
        while True:
            lines = split(data.removeprefix(BOM))
            for _ in range(self.random.choice([1, 1, 2, 3])):
                self._change(lines)
            ended = [line if line.endswith(b"\n") else line + self._ends[0] for line in lines[:-1]]
            edited = BOM * data.startswith(BOM) + b"".join(ended + lines[-1:])
            edited = edited.rstrip(b"\r\n") if self.random.random() < 0.03 else edited
            if edited != data:
                return edited

    def _change(self, lines):
        random = self.random
        at, other = random.randint(0, len(lines)), random.randint(0, len(lines))
        size = random.randint(1, 3)
        match random.choice(["change"] * 4 + ["add"] * 3 + ["remove"] * 2 + ["copy", "move"]):
            case "change":
                lines[at : at + size] = self._lines(random.randint(1, 3))
            case "add":
                lines[at:at] = self._lines(size)
            case "remove":
                del lines[at : at + size]
            case "copy":
                lines[other:other] = lines[at : at + 3 * size]
            case "move":
                block, lines[at : at + size] = lines[at : at + size], []
                lines[other:other] = block

    def _lines(self, size):
        return [self._text() + self.random.choice(self._ends) for _ in range(size)]

    def _text(self):
        if self.random.random() < self._repeats:
            return self.random.choice(self._odd if self.random.random() < 0.1 else COMMON)
        return b"value %d" % self.random.randrange(10**6)
