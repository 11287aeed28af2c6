"""JSON text, written compactly and taken apart without respelling anything in it."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NoReturn

from duetime.errors import InvalidRequest

_STRING_OR_SPACE = re.compile(r'("(?:[^"\\]++|\\.)*+")|\s+')
_SEPARATOR = re.compile(r"\s*[:,]?\s*")


@dataclass(frozen=True, slots=True)
class RawJson:
    """A payload that is JSON already. It is sent as it is spelt, with every digit."""

    text: str


def loads(text: str) -> Any:
    """Raises `ValueError` for anything but JSON."""
    try:
        return _decoder.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def dumps(value: object) -> bytes:
    return _utf8(json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")))


def encode(name: str, value: object) -> bytes:
    """A caller's value as compact JSON."""
    if isinstance(value, RawJson):
        try:
            loads(value.text)
        except ValueError as error:
            raise InvalidRequest(
                f'{name}: is not valid JSON ({error}). Write it like {{"id": 1}} or "text", quotes included.',
                code="invalid_json",
            ) from None
        return _utf8(_STRING_OR_SPACE.sub(r"\1", value.text))
    try:
        return dumps(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidRequest(
            f"{name}: cannot be written as JSON ({error}). Use dicts, lists, strings, finite numbers, bools and None."
        ) from None


def body(fields: Mapping[str, object], **encoded: bytes) -> bytes:
    """An object of the fields that are not None, and of values that are JSON already."""
    given = {name: encode(name, value) for name, value in fields.items() if value is not None}
    return b"{%b}" % b",".join(b'"%b":%b' % (name.encode(), value) for name, value in (given | encoded).items())


def members(text: str) -> dict[str, str]:
    """The text of each value in an object."""
    parts = _parts(text, "{}")
    return {loads(name): value for name, value in zip(parts, parts, strict=True)}


def elements(text: str) -> list[str]:
    """The text of each value in an array."""
    return list(_parts(text, "[]"))


def _parts(text: str, brackets: str) -> Iterator[str]:
    text = text.strip()
    if text[:1] + text[-1:] != brackets:
        raise ValueError(f"expected {brackets}")
    end = 1
    while (separator := _SEPARATOR.match(text, end)) and (start := separator.end()) < len(text) - 1:
        _, end = _decoder.raw_decode(text, start)
        yield text[start:end]


def _utf8(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # which spells a lone surrogate as JSON does


def _integer(text: str) -> int | Decimal:
    try:
        return int(text)
    except ValueError:  # past Python's limit on digits: one such payload must not spoil a whole reply
        return Decimal(text)


def _constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


_decoder = json.JSONDecoder(parse_int=_integer, parse_constant=_constant)
