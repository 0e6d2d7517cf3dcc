"""Lets each operation be written once, as a plain method that runs in a transaction on a store thread."""

import functools
import inspect
import typing
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from datetime import datetime
from itertools import repeat
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar

import msgspec
from msgspec import UNSET, Meta

from session_browser.api.engine import Engine
from session_browser.api.pending import Pending
from session_browser.domain.errors import Invalid

P = ParamSpec("P")
T = TypeVar("T")
FacetT = TypeVar("FacetT", bound="Facet")
Sync = Callable[Concatenate[FacetT, P], T]
Async = Callable[Concatenate[FacetT, P], Coroutine[Any, Any, T]]

Id = Annotated[str, Meta(pattern=r"\S")]  # not blank
Count = Annotated[int, Meta(ge=0, le=2**53)]


@dataclass(frozen=True)
class Settings:
    default_workspace: str | None
    history_limit: int


class Facet:
    def __init__(self, engine: Engine, settings: Settings) -> None:
        self._engine, self._settings = engine, settings


def reads(method: Sync[FacetT, P, T]) -> Async[FacetT, P, T]:
    return _asynchronous(method, Engine.read, is_write=False)


def writes(method: Sync[FacetT, P, T]) -> Async[FacetT, P, T]:
    return _asynchronous(method, Engine.write, is_write=True)


def erases(method: Sync[FacetT, P, T]) -> Async[FacetT, P, T]:
    """A write after which, if its result is true, the deleted text is gone from the file too."""
    return _asynchronous(method, functools.partial(Engine.write, erases=True), is_write=True)


def writes_edits(method: Sync[FacetT, P, T]) -> Async[FacetT, P, T]:
    return _asynchronous(method, functools.partial(Engine.write, topic="edits"), is_write=True)


def reads_edits(method: Sync[FacetT, P, T]) -> Async[FacetT, P, T]:
    """Sees the edits stored before the call, awaited or not."""
    return _asynchronous(method, functools.partial(Engine.read, after="edits"), is_write=False)


def _asynchronous(
    method: Sync[FacetT, P, T], start: Callable[[Engine, Callable[[], T]], Pending[T]], is_write: bool
) -> Async[FacetT, P, T]:
    names = list(inspect.signature(method).parameters)[1:]
    types = typing.get_type_hints(method, include_extras=True)

    def call(facet: FacetT, /, *args: P.args, **kwargs: P.kwargs) -> Pending[T]:
        try:
            given: Any = [*map(_checked, names, args, repeat(types)), *args[len(names) :]]
            named: Any = {name: _checked(name, value, types) for name, value in kwargs.items()}
        except Invalid as error:
            return Pending.failed(error, is_write=is_write)

        def job() -> T:
            try:
                return method(facet, *given, **named)
            except UnicodeEncodeError as error:
                raise Invalid("Text must be valid Unicode, without lone surrogates.") from error

        return start(facet._engine, job)

    return functools.wraps(method)(call)


def _checked(name: str, value: object, types: dict[str, Any]) -> object:
    if value is UNSET or name not in types:
        return value
    try:
        return msgspec.convert(value, types[name], builtin_types=(bytes, datetime))
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise Invalid(f"{name}: {error}") from None


def as_json(value: T, kind: Any = Any) -> T:
    """`value` as it will read back, or `Invalid` if JSON cannot hold it."""
    try:
        result: T = msgspec.json.decode(msgspec.json.encode(value), type=kind)
    except (TypeError, ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise Invalid(f"This cannot be stored as JSON: {error}") from None
    return result
