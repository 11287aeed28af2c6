"""How long work tells whoever is watching that it is going on."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

T = TypeVar("T")


class Progress(Protocol):
    def __call__(self, items: Iterable[T], doing: str, total: int | None = None) -> list[T]: ...


def quietly(items: Iterable[T], doing: str, total: int | None = None) -> list[T]:
    return list(items)
