"""What the window remembers between runs."""

from pathlib import Path

from platformdirs import user_config_path
from PySide6.QtCore import QByteArray, QSettings


class Preferences:
    def __init__(self, file: Path | None = None) -> None:
        file = file or user_config_path("session-browser", appauthor=False) / "window.ini"
        self._settings = QSettings(str(file), QSettings.Format.IniFormat)

    def text(self, key: str) -> str:
        value = self._settings.value(key)
        return value if isinstance(value, str) else ""

    def state(self, key: str) -> QByteArray:
        value = self._settings.value(key)
        return value if isinstance(value, QByteArray) else QByteArray()

    def save(self, **values: str | QByteArray) -> None:
        for key, value in values.items():
            self._settings.setValue(key, value)
        self._settings.sync()
