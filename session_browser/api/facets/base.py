"""Lets each operation be written once, as a plain method that runs in a transaction on a store thread."""

import copy
import functools
import inspect
import typing
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from types import UnionType
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar

import msgspec
from msgspec import Meta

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
    parameters = inspect.signature(method).parameters
    names, types = list(parameters)[1:], typing.get_type_hints(method, include_extras=True)
    texts = {name for name, kind in types.items() if kind is str or str in _alternatives(kind)}

    def accepted(name: str, value: object) -> object:
        if name not in parameters or value is parameters[name].default:
            return value
        if type(value) is str and name in texts:  # the commonest case, spared the cost of parsing a type
            return value
        if is_write and not isinstance(value, str | bytes):
            # The write runs later, by when the caller may have changed its lists and dicts.
            with suppress(TypeError, RecursionError):
                value = copy.deepcopy(value)
        return checked(name, value, types[name])

    def call(facet: FacetT, /, *args: P.args, **kwargs: P.kwargs) -> Pending[T]:
        try:
            given: Any = [*map(accepted, names, args), *args[len(names) :]]
            named: Any = {name: accepted(name, value) for name, value in kwargs.items()}
        except Invalid as error:
            return Pending.failed(error, is_write=is_write)

        def job() -> T:
            try:
                return method(facet, *given, **named)
            except UnicodeEncodeError as error:
                raise Invalid("Text must be valid Unicode, without lone surrogates.") from error
            except RecursionError as error:
                raise Invalid("A JSON value is nested too deeply.") from error

        return start(facet._engine, job)

    return functools.wraps(method)(call)


def _alternatives(kind: object) -> tuple[object, ...]:
    return typing.get_args(kind) if typing.get_origin(kind) in (typing.Union, UnionType) else ()


def checked(name: str, value: object, kind: Any) -> object:
    try:
        return msgspec.convert(value, kind, builtin_types=(bytes, datetime))
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise Invalid(f"{name}: {error}") from None


def as_json(value: T, kind: Any = Any) -> T:
    """`value` as it will read back, or `Invalid` if JSON cannot hold it."""
    try:
        result: T = msgspec.json.decode(msgspec.json.encode(value), type=kind)
    except (TypeError, ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise Invalid(f"This cannot be stored as JSON: {error}") from None
    return result
