"""Lets several of the store's operations share one transaction."""

import inspect
from collections.abc import Callable, Coroutine
from functools import partial
from types import MethodType
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def step(operation: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """A facet's operation as the plain method that it was written as. Its arguments go unchecked."""
    assert isinstance(operation, MethodType)
    return partial(inspect.unwrap(operation.__func__), operation.__self__)
