"""The construct's options, checked at synth so that a mistake does not cost a failed deployment."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from duetime.engine.ids import NAME

PYTHONS = ("3.11", "3.12", "3.13", "3.14")
ARCHITECTURES = ("arm64", "x86_64")
MAX_SHARDS = 1024
# A Lambda's environment holds 4,096 bytes, and the other variables can take some 650.
MAX_QUEUE_LIST = 3400


class InvalidOption(ValueError):
    """The stack could not be deployed as it is described."""


@dataclass(frozen=True)
class Options:
    queues: Sequence[str]
    shards: int
    dispatchers: int
    python: str
    arch: str

    def __post_init__(self) -> None:
        _check_queues(self.queues)
        check_count("shards", self.shards, 1, MAX_SHARDS)
        check_count("dispatchers", self.dispatchers, 1, MAX_SHARDS)
        check_choice("python", self.python, PYTHONS)
        check_choice("arch", self.arch, ARCHITECTURES)


def _check_queues(queues: Sequence[str]) -> None:
    if isinstance(queues, str) or not isinstance(queues, Sequence) or not queues:
        raise InvalidOption(f"queues must be a list of one or more names, not {queues!r}.")
    for name in queues:
        if not isinstance(name, str) or not re.fullmatch(NAME, name):
            raise InvalidOption(f"queues has {name!r}, but a name is 1 to 48 letters, digits, '-' or '_'.")
        if queues.count(name) > 1:
            raise InvalidOption(f"queues has {name!r} more than once.")
    if (length := len(",".join(queues))) > MAX_QUEUE_LIST:
        raise InvalidOption(
            f"queues takes {length} characters with commas, and a Lambda's environment has room for "
            f"{MAX_QUEUE_LIST}. Shorten the names, or share the queues between two Duetime constructs."
        )


def check_count(option: str, value: int, least: int, most: int) -> None:
    if type(value) is not int or not least <= value <= most:
        raise InvalidOption(f"{option} must be a whole number from {least} to {most}, not {value!r}.")


def check_choice(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InvalidOption(f"{option} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
