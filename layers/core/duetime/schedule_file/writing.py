"""Writes YAML for people to read and keep. PyYAML's emitter has no comments, and would respell a payload's numbers."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from duetime.api import exact_json

INDENT = "  "

_PLAIN = re.compile(r"[A-Za-z_/][A-Za-z0-9_./-]*")
_PLAIN_OUTSIDE_BRACKETS = re.compile(r"[A-Za-z_/](?:(?!: | #)[ -~])*(?<![: ])")
_NOT_TEXT_TO_SOME_READER = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"}
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}


def field_lines(fields: Mapping[str, Any], depth: int) -> Iterator[str]:
    for name, value in fields.items():
        if name == "env" and value:
            yield key_line(name, depth)
            yield from (_line(variable, text, depth + 1) for variable, text in value.items())
        else:
            yield _line(name, value, depth)


def key_line(key: str, depth: int) -> str:
    return f"{INDENT * depth}{_text(key)}:"


def comment_lines(comments: Iterable[str], depth: int) -> Iterator[str]:
    for comment in comments:
        yield f"{INDENT * depth}# {''.join(map(_printable, ' '.join(comment.split())))}".rstrip()


def _line(key: str, value: Any, depth: int) -> str:
    text = _text(value, _PLAIN_OUTSIDE_BRACKETS) if isinstance(value, str) else _inline(value)
    return f"{key_line(key, depth)} {text}"


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join([f"{_text(key)}: {_inline(member)}" for key, member in value.items()]) + "}"
    if isinstance(value, list):
        return "[" + ", ".join([_inline(member) for member in value]) + "]"
    return _text(value) if isinstance(value, str) else exact_json.dumps(value)


def _text(text: str, plain: re.Pattern[str] = _PLAIN) -> str:
    if plain.fullmatch(text) and text.lower() not in _NOT_TEXT_TO_SOME_READER:
        return text
    if text.isprintable() and ('"' in text or "\\" in text):
        return "'" + text.replace("'", "''") + "'"
    return '"' + "".join(_ESCAPES.get(character) or _printable(character) for character in text) + '"'


def _printable(character: str) -> str:
    return character if character.isprintable() else ascii(character)[1:-1]
