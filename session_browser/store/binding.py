"""Ties the models to whichever archive the current thread has a transaction on."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from peewee import DatabaseProxy, SqliteDatabase

_current = threading.local()


class _ThreadDatabase(DatabaseProxy):
    """Lets one process open several archives, and makes a query outside a transaction fail loudly.

    That is what keeps a stray lazy lookup from ever blocking the window's thread.
    """

    __slots__ = ("_callbacks",)

    def __init__(self) -> None:
        object.__setattr__(self, "_callbacks", [])

    @property
    def obj(self) -> Any:
        return getattr(_current, "database", None)

    def __getattr__(self, name: str) -> Any:
        if self.obj is None:
            raise AttributeError(f"no archive transaction is open on this thread (asked for {name})")
        return getattr(self.obj, name)


database = _ThreadDatabase()


@contextmanager
def bound(target: SqliteDatabase) -> Iterator[None]:
    previous = database.obj
    _current.database = target
    try:
        yield
    finally:
        _current.database = previous
