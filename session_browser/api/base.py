"""Lets each operation be written once, as a plain method that runs in a transaction on a store thread."""

import copy
import functools
import inspect
import typing
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from types import UnionType
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar

import msgspec
from msgspec import Meta

from session_browser.api.engine import Engine, Pending
from session_browser.domain import clock
from session_browser.domain.errors import Conflict, Invalid, NotFound, ReadOnly
from session_browser.domain.text import moment
from session_browser.store import feed, sessions, sql
from session_browser.store.models import Session

# Finding the session that a call names, and closing a change to it.

_MOST_AHEAD = 1000


def existing(session_id: str) -> Session:
    if (session := sessions.by_uid(session_id)) is None:
        raise NotFound(f"No session has the id “{session_id}”.")
    return session


def changeable(session: Session) -> Session:
    if not session.native:
        raise ReadOnly(
            f"“{session.title}” mirrors an agent’s files, so its conversation cannot change. Fork it first."
        )
    return session


def native_or_none(session_id: str) -> Session | None:
    """For deletions and updates, where a missing session is no error."""
    session = sessions.by_uid(session_id)
    return session and changeable(session)


def at_rest(session: Session) -> Session:
    """For changes that remove or rename turns: a run could then no longer store its edits."""
    if session.id in sessions.running(since=clock.now() - 1000 * sessions.SILENT_RUN_SECONDS):
        raise Conflict(f"An agent is running in “{session.title}”. Stop it first.")
    return session


def next_time() -> int:
    """Now, or a little later, so that changes within one millisecond still sort in their order."""
    latest, now = sql.scalar("SELECT max(updated_at) FROM session WHERE native") or 0, clock.now()
    return int(min(max(now, latest + 1), now + _MOST_AHEAD))


def commit(session: Session, *, touch: bool = True) -> None:
    """Save the row and tell every view. An imported session's times stay its source's."""
    if touch and session.native:
        session.updated_at = next_time()
    sql.save(session)
    feed.announce(session.uid)


def milliseconds(when: datetime | None) -> int | None:
    if when is None:
        return None
    if when.utcoffset() is None:
        raise Invalid("A time needs a time zone.")
    if not datetime.min.replace(tzinfo=UTC) <= when <= datetime.max.replace(tzinfo=UTC):
        raise Invalid("A time must lie within the years 1 to 9999 in UTC.")
    return (when - moment(0)) // timedelta(milliseconds=1)


def when(stored: int | None) -> datetime | None:
    return None if stored is None else moment(stored)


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
