"""Makes each synchronous operation of the store available as an async method too."""

import copy
import inspect
import typing
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial, update_wrapper
from types import MethodType, UnionType
from typing import Annotated, Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

import msgspec
from msgspec import Meta

from session_browser.api.engine import Engine, Pending
from session_browser.domain.errors import Invalid

P = ParamSpec("P")
T = TypeVar("T")
Id = Annotated[str, Meta(pattern=r"\S")]  # not blank
Count = Annotated[int, Meta(ge=0, le=2**53)]
GroupT = TypeVar("GroupT", bound="OperationGroup")
Sync = Callable[Concatenate[GroupT, P], T]


@dataclass(frozen=True)
class Settings:
    default_workspace: str | None
    history_limit: int


class OperationGroup:
    """A group of operations, such as `store.sessions`."""

    def __init__(self, engine: Engine, settings: Settings) -> None:
        self._engine, self._settings = engine, settings


class Operation(Generic[GroupT, P, T]):
    """A method that runs in a transaction. Calling it starts it on a store thread."""

    def __init__(
        self,
        method: Sync[GroupT, P, T],
        start: Callable[[Engine, Callable[[], T]], Pending[T]],
        is_write: bool,
    ) -> None:
        self._method, self._start, self._is_write = method, start, is_write
        self._parameters = inspect.signature(method).parameters
        self._names = list(self._parameters)[1:]
        self._types = typing.get_type_hints(method, include_extras=True)
        self._texts = {
            name for name, kind in self._types.items() if kind is str or str in _alternatives(kind)
        }

    @overload
    def __get__(self, group: None, owner: type) -> Self: ...
    @overload
    def __get__(self, group: GroupT, owner: type) -> "BoundOperation[P, T]": ...
    def __get__(self, group: GroupT | None, owner: type) -> "Self | BoundOperation[P, T]":
        if group is None:
            return self
        bound: BoundOperation[P, T] = BoundOperation(
            MethodType(self._method, group), partial(self._call, group)
        )
        vars(group)[self._method.__name__] = bound  # found there from now on
        return bound

    def _call(self, group: GroupT, /, *args: Any, **kwargs: Any) -> Pending[T]:
        try:
            given: Any = [*map(self._accepted, self._names, args), *args[len(self._names) :]]
            named: Any = {name: self._accepted(name, value) for name, value in kwargs.items()}
        except Invalid as error:
            return Pending.failed(error, is_write=self._is_write)

        def job() -> T:
            try:
                return self._method(group, *given, **named)
            except UnicodeEncodeError as error:
                raise Invalid("Text must be valid Unicode, without lone surrogates.") from error
            except RecursionError as error:
                raise Invalid("A JSON value is nested too deeply.") from error

        return self._start(group._engine, job)

    def _accepted(self, name: str, value: object) -> object:
        if name not in self._parameters or value is self._parameters[name].default:
            return value
        if type(value) is str and name in self._texts:  # the commonest case, spared parsing a type
            return value
        if self._is_write and not isinstance(value, str | bytes):
            # The write runs later, by when the caller may have changed its lists and dicts.
            with suppress(TypeError, RecursionError):
                value = copy.deepcopy(value)
        return checked(name, value, self._types[name])


class BoundOperation(Generic[P, T]):
    def __init__(self, sync: Callable[P, T], start: Callable[P, Coroutine[Any, Any, T]]) -> None:
        update_wrapper(self, sync)
        # For code on a store thread, so that several operations share a transaction. It checks no arguments.
        self.sync = sync
        self._start = start

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, T]:
        return self._start(*args, **kwargs)


def reads(method: Sync[GroupT, P, T]) -> Operation[GroupT, P, T]:
    return Operation(method, Engine.read, is_write=False)


def writes(method: Sync[GroupT, P, T]) -> Operation[GroupT, P, T]:
    return Operation(method, Engine.write, is_write=True)


def erases(method: Sync[GroupT, P, T]) -> Operation[GroupT, P, T]:
    """A write after which, if its result is true, the deleted text is gone from the file too."""
    return Operation(method, partial(Engine.write, erases=True), is_write=True)


def writes_edits(method: Sync[GroupT, P, T]) -> Operation[GroupT, P, T]:
    return Operation(method, partial(Engine.write, topic="edits"), is_write=True)


def reads_edits(method: Sync[GroupT, P, T]) -> Operation[GroupT, P, T]:
    """Sees the edits stored before the call, awaited or not."""
    return Operation(method, partial(Engine.read, after="edits"), is_write=False)


def _alternatives(kind: object) -> tuple[object, ...]:
    return typing.get_args(kind) if typing.get_origin(kind) in (typing.Union, UnionType) else ()


def checked(name: str, value: object, kind: Any) -> Any:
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
