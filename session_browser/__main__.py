"""Picks a front end, and imports only that one."""

import atexit
import gc
import sys

_ALLOCATIONS_PER_COLLECTION = 100_000


def main(arguments: list[str] | None = None) -> int:
    from session_browser.hook import event

    if arguments is None:
        # Looking for cycles among modules, as they load and again at the end, slows a short command.
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        atexit.register(gc.freeze)
        arguments = sys.argv[1:]
    if event.is_event(arguments):
        return event.run(arguments)
    from session_browser.cli import main as cli

    options = cli.parse(arguments)
    if options.command is not None:
        return cli.run(options)
    from session_browser.ui.launch import Launch, prepare

    launch = Launch(options.db, options.demo, options.open, options.turn, options.screenshot)
    if not prepare(launch):
        return 1
    from session_browser.ui.app import run

    return run(launch)


if __name__ == "__main__":
    sys.exit(main())
