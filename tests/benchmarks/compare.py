"""Measures session-browser and agentsview on the same generated history, and prints a table. Linux only.

python -m tests.benchmarks.compare [--keep DIR] [--runs N] [--tenfold] [--no-peer]

It installs agentsview with pip into a scratch folder, and runs it without a network. With no display the
window runs offscreen.
"""

import argparse
import base64
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from tests.benchmarks import mixed, peer
from tests.benchmarks.corpus import generate
from tests.benchmarks.processes import cost, environment, figures_of

COMMON = "the"
ROWS = {
    "import": "First import, fully searchable, s",
    "listed": "Every session listed and readable, s",
    "mixed": "First import of the mixed history, s",
    "import in window": "The same with the window open and in use, s",
    "usable": "First session on show during it, s",
    "memory": "Peak memory of the import, all processes, MB",
    "giant memory": "The same on the giant session, MB",
    "size": "Archive as a share of the source",
    "unchanged": "Import with nothing changed, whole command, s",
    "needles": "Needles found by default, of 6",
    "rare": "First 50 hits of a rare word, ms",
    COMMON: "First 50 hits of a common word, ms",
    "scan": "Scan of everything for a substring, s",
    "start": "Start to a painted session list, s",
    "open": "Giant session: open, ms",
    "frame": "Giant session: scroll frame p99, ms",
    "append": "Giant session: an appended line shown, ms",
    "usual review frame": "Median frame while scrolling a review of 150 files, ms",
    "review frame": "Longest frame while scrolling a review of 150 files, ms",
    "diff": "Diff of a 20,000-line file shown, ms",
    "import stall": "Longest event-loop stall: import, ms",
    "search stall": "Longest stall: search, ms",
    "export stall": "Longest stall: export of the giant session, ms",
    "revert stall": "Longest stall: revert, ms",
    "idle": "Idle window and its watcher, % of a core",
}


class Corpus:
    def __init__(self, folder, sessions, giant_messages=0):
        self.folder, self.truth_file = folder, folder / "truth.json"
        if not self.truth_file.exists():
            self.truth_file.write_text(json.dumps(generate(folder, sessions, 1, giant_messages)))
        self.truth = json.loads(self.truth_file.read_text())
        self.rare = self.truth["needles"][0]["word"]

    def home(self, scratch, copy=False):
        home = Path(tempfile.mkdtemp(dir=scratch))
        if copy:
            shutil.copytree(self.folder / ".claude", home / ".claude")
        else:
            (home / ".claude").symlink_to(self.folder / ".claude")
        return home

    def share(self, files):
        return sum(file.stat().st_size for file in files) / self.truth["bytes"]


def ours(home, *arguments):
    command = [sys.executable, "-m", "session_browser", "--db", home / "archive.db", *arguments]
    return cost(command, environment(home))


def window(part, home, *arguments):
    return figures_of("window", home, part, home / "archive.db", *arguments)


def listing_time(home):
    """Until the import turns to the word index, or ends."""
    job = json.dumps({"archive": base64.b64encode(bytes(home / "archive.db")).decode(), "paths": []})
    command, begun = [sys.executable, "-m", "session_browser.ingest.worker"], time.perf_counter()
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment(home), text=True
    ) as child:
        print(job, file=child.stdin, flush=True)
        next(each for each in map(json.loads, child.stdout) if each.get("done") == each.get("total"))
        return time.perf_counter() - begun


def mixed_home(folder, scratch):
    if not folder.exists():
        mixed.generate(folder, 440)
    home = Path(tempfile.mkdtemp(dir=scratch))
    for name in (".claude", ".codex"):
        (home / name).symlink_to(folder / name)
    return home


def our_history(corpus, scratch):
    home = corpus.home(scratch)
    first = ours(home, "import")
    figures = {"import": first.seconds, "memory": first.megabytes, "needles": 0}
    figures |= {"size": corpus.share(home.glob("archive.db*")), "unchanged": ours(home, "import").seconds}
    for needle in corpus.truth["needles"]:
        hits = json.loads(ours(home, "search", needle["word"], "--json").output)
        figures["needles"] += {(hit["source_id"], hit["turn"]) for hit in hits} == {
            (needle["session"], needle["turn"])
        }
    figures |= window("start", home) | window("search", home, corpus.rare, COMMON)
    return figures | {"rare": figures[corpus.rare]}


def our_window(corpus, giant, scratch):
    figures = window("first_import", corpus.home(scratch))
    home, name = giant.home(scratch, copy=True), giant.truth["giant"]["session"]
    figures["giant memory"] = ours(home, "import").megabytes
    figures |= window("giant", home, name, next(home.rglob(f"{name}.jsonl")))
    figures |= window("review", Path(tempfile.mkdtemp(dir=scratch)))
    return figures | window("large_diff", Path(tempfile.mkdtemp(dir=scratch)))


def their_history(program, corpus, scratch):
    home = corpus.home(scratch)
    first = peer.sync(program, home)
    figures = {"import": first.seconds, "listed": first.seconds, "memory": first.megabytes}
    figures["size"] = corpus.share(home.glob(".agentsview/sessions.db*"))
    figures["unchanged"] = peer.sync(program, home).seconds
    figures |= figures_of("peer", home, program, corpus.truth_file, corpus.rare, COMMON, prefix=peer.OFFLINE)
    return figures | {"rare": figures[corpus.rare]}


def cell(values):
    """The median, and the range of the runs."""
    ends = (statistics.median(values), min(values), max(values)) if values else ()
    texts = [
        f"{value:,.0f}"
        if value >= 20 or value == int(value)
        else f"{value:.2g}"
        if value < 10
        else f"{value:.1f}"
        for value in ends
    ]
    return "" if not texts else texts[0] if texts[1] == texts[2] else "{} ({}–{})".format(*texts)


def measure(keep, options):
    columns = defaultdict(lambda: defaultdict(list))

    def note(column, figures):
        for name, value in figures.items():
            columns[column][name].append(value)

    many, giant = Corpus(keep / "many", 440), Corpus(keep / "giant", 1, 50_000)
    program = None if options.no_peer else peer.install(keep / "agentsview")
    for _ in range(options.runs):  # in turn, so that a machine whose speed drifts treats both alike
        with tempfile.TemporaryDirectory() as scratch:
            note("session-browser", our_history(many, scratch) | {"listed": listing_time(many.home(scratch))})
            note("session-browser", {"mixed": ours(mixed_home(keep / "mixed", scratch), "import").seconds})
            if program:
                note("agentsview", {"mixed": peer.sync(program, mixed_home(keep / "mixed", scratch)).seconds})
                figures = their_history(program, many, scratch)
                note(
                    "agentsview",
                    figures | {"giant memory": peer.sync(program, giant.home(scratch)).megabytes},
                )
            note("session-browser", our_window(many, giant, scratch))
    if options.tenfold:
        large = Corpus(keep / "tenfold", 4400)
        with tempfile.TemporaryDirectory() as scratch:
            note("session-browser, 10×", our_history(large, scratch))
            note("session-browser, 10×", window("first_import", large.home(scratch)))
            if program and options.tenfold > 1:
                note("agentsview, 10×", their_history(program, large, scratch))
    return columns


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="keep the corpora and agentsview here for the next run")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--tenfold", action="count", default=0, help="also one run on 2.6 GB; twice for agentsview too"
    )
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        columns = measure((options.keep or Path(scratch)).absolute(), options)
    print(f"| Figure | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, title in ROWS.items():
        print(f"| {title} | {' | '.join(cell(column[name]) for column in columns.values())} |")


if __name__ == "__main__":
    main()
