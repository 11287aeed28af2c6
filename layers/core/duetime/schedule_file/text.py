"""A file's bytes as text, however it was saved."""

import codecs
import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from duetime.errors import InvalidRequest, TooLarge
from duetime.schedule_file.problems import Problem

MAX_BYTES = 20_000_000
LIMIT = f"{MAX_BYTES // 1_000_000} MB"

ODD_SPACE = re.compile("[\u00a0\u2000-\u200b\u202f\u2060\u3000\ufeff]")  # as pasted from a web page or a chat

# A byte that is not UTF-8 is harmless in a comment, so it waits as a private-use character until its place is known.
_STAND_INS = {0xDC00 + byte: 0x10FE00 + byte for byte in range(0x80, 0x100)}
_STAND_IN = re.compile("[\U0010fe80-\U0010feff]")
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")


@dataclass(frozen=True)
class Source:
    name: str
    text: str


def read(path: str) -> Source:
    """A file, or standard input for `-`."""
    name = "standard input" if path == "-" else path
    try:
        with sys.stdin.buffer if path == "-" else Path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InvalidRequest(f"{name}: cannot be read: {error.strerror}. Check the path.") from None
    return decode(name, data)


def decode(name: str, data: bytes) -> Source:
    if len(data) > MAX_BYTES:
        raise TooLarge(f"{name}: is larger than the limit of {LIMIT}. Split it.")
    encoding = json.detect_encoding(data)  # by the byte-order mark, or by where the zero bytes are
    try:
        text = codecs.decode(data, encoding, "surrogateescape" if encoding.startswith("utf-8") else "strict")
    except UnicodeDecodeError as error:
        raise InvalidRequest(
            f"{name}: starts as {encoding.upper()}, but byte {error.start:,} is not. Save it as UTF-8 text."
        ) from None
    text = re.sub(r"\r{0,2}\n|\r", "\n", text)  # a file that was converted twice has two
    # Files joined by `cat` have a mark each, and old Windows tools end a file with Ctrl-Z.
    text = text.replace("\n\ufeff", "\n").removesuffix("\x1a")
    if control := _CONTROL.search(text):
        problem = Problem(
            text.count("\n", 0, control.start()) + 1,
            f"holds the control character U+{ord(control[0]):04X}. Remove it, and check that this is a text file.",
        )
        raise InvalidRequest(problem.in_file(name))
    return Source(name, text if text.isascii() else text.translate(_STAND_INS))


def require_utf8(text: str, line: int) -> str:
    if not text.isascii() and (found := _STAND_IN.search(text)):
        raise Problem(line, f"the byte 0x{ord(found[0]) & 0xFF:X} is not UTF-8. Save the file as UTF-8.")
    return text


def as_comment(text: str) -> str:
    """Here a guess at the encoding costs nothing."""
    return _STAND_IN.sub(lambda found: bytes([ord(found[0]) & 0xFF]).decode("cp1252", "replace"), text)
