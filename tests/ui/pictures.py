"""Takes the manual's pictures from the sample project: python -m tests.ui.pictures [FOLDER]

Run it with a scratch HOME, on a display or under Xvfb.
"""

import asyncio
import sys
from pathlib import Path

from session_browser.ui.app import run_with_qt, sample_window
from session_browser.ui.theme import theme
from tests.ui.driver import Driver, until

_COLOURING_SECONDS = 1


async def take(folder):
    async def save(widget, name):
        await asyncio.sleep(_COLOURING_SECONDS)
        widget.grab().save(str(folder / f"{name}.png"))

    async def save_dialog(keys, name):
        await app.keys(keys)
        dialog = await app.dialog()
        await save(dialog, name)
        dialog.reject()

    async with sample_window() as window:
        app = Driver(window)
        window.resize(1440, 900)
        theme.install("light")
        await until(lambda: window.navigation.scope)
        await app.settle()
        window.status.say("")
        await save(window, "window-light")
        await save_dialog("Ctrl+R", "revert")
        await save_dialog("Ctrl+E", "export")
        theme.install("dark")
        await app.keys("Ctrl+D")
        await save(window, "window-dark")


if __name__ == "__main__":
    run_with_qt(take(Path(sys.argv[1] if sys.argv[1:] else "docs/images")))
