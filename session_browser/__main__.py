"""Picks a front end, and imports only that one."""

import sys


def main(arguments: list[str] | None = None) -> int:
    from session_browser.hook import event

    arguments = sys.argv[1:] if arguments is None else arguments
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
