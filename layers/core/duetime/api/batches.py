"""Batches, in which each entry succeeds or fails alone."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from duetime.errors import DuetimeError

T = TypeVar("T")
U = TypeVar("U")


def run(
    entries: Sequence[object], parse: Callable[[object], T], apply: Callable[[list[T]], Sequence[U | DuetimeError]]
) -> list[U | DuetimeError]:
    """Applies the valid entries in one call, and returns every entry's result in order."""
    parsed: list[T | DuetimeError] = []
    for entry in entries:
        try:
            parsed.append(parse(entry))
        except DuetimeError as error:
            parsed.append(error)
    valid = [entry for entry in parsed if not isinstance(entry, DuetimeError)]
    applied = iter(apply(valid) if valid else ())
    return [entry if isinstance(entry, DuetimeError) else next(applied) for entry in parsed]
