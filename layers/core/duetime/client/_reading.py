"""Replies, as results and as errors."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from datetime import datetime
from functools import cache
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

import httpx

from duetime import errors
from duetime.client import _json
from duetime.client._results import Result
from duetime.errors import DuetimeError

R = TypeVar("R", bound=Result)

MALFORMED = (ValueError, LookupError, TypeError, AttributeError)  # what reading a stranger's reply can raise

_BY_STATUS: dict[int, type[DuetimeError]] = {
    400: errors.InvalidRequest,
    401: errors.Forbidden,
    403: errors.Forbidden,
    404: errors.NotFound,
    409: errors.Conflict,
    413: errors.TooLarge,
    429: errors.Throttled,
}
# The entries of a batch have no status.
_BY_CODE: dict[str, type[DuetimeError]] = {
    **{kind.code: kind for kind in _BY_STATUS.values()},
    "lease_lost": errors.LeaseLost,
    "unknown_queue": errors.NotFound,
    **dict.fromkeys(("unavailable", "unreadable"), errors.Unavailable),
    **dict.fromkeys(("invalid_json", "payload_too_large", "wrong_queue"), errors.InvalidRequest),
    **dict.fromkeys(("idempotency_conflict", "name_taken", "wrong_status"), errors.Conflict),
}


def one(kind: type[R]) -> Callable[[str], R]:
    return lambda text: kind(**_fields(kind, _json.loads(text)), raw=text)


def many(kind: type[R]) -> Callable[[str], list[R]]:
    return lambda text: list(map(one(kind), _json.elements(text)))


def one_or_error(kind: type[R], text: str) -> R | DuetimeError:
    value = _json.loads(text)
    return _enveloped(value, DuetimeError) if "error" in value else kind(**_fields(kind, value), raw=text)


def refusal(response: httpx.Response, url: str) -> DuetimeError:
    """The error in a reply from the API at `url`, whether Duetime wrote it or something in front of it did."""
    status = response.status_code
    kind = kind_of(status)
    try:
        error = _enveloped(response.json(), kind)
    except MALFORMED:
        pass
    else:
        return not_duetime(url, "it has no such route") if error.code == "no_route" else error

    answer = f"{status} {_gateway_message(response)}".strip()
    if kind is errors.Forbidden:
        return kind(f"{url} answered {answer}. Check the URL, and that your AWS credentials are current and granted.")
    if kind is errors.Throttled:
        return kind(f"{url} answered {answer}. Slow down, or raise the gateway's limit.")
    if kind is errors.Unavailable:
        return kind(f"{url} answered {answer}. Try again.", code="gateway_error")
    if kind is errors.TooLarge:
        return kind(f"{url} answered {answer}. Send less.")
    return not_duetime(url, f"it answered {answer}")


def kind_of(status: int) -> type[DuetimeError]:
    return errors.Unavailable if status >= 500 or status == 408 else _BY_STATUS.get(status, DuetimeError)


def not_duetime(url: str, sign: str) -> errors.Misconfigured:
    return errors.Misconfigured(
        f"{url} does not look like a Duetime API: {sign}. Use the stack's ApiUrl, or the URL that `duetime dev` prints."
    )


def _enveloped(value: Any, otherwise: type[DuetimeError]) -> DuetimeError:
    code, message = value["error"]["code"], value["error"]["message"]
    return _BY_CODE.get(code, otherwise)(message, code=code)


def _gateway_message(response: httpx.Response) -> str:
    try:
        value = response.json()
        # Only the first line: a refused signature is followed by the request, session token and all.
        return str(value.get("message") or value["Message"]).splitlines()[0][:300].rstrip(".")
    except MALFORMED:
        return response.reason_phrase


def _fields(kind: type, value: Any) -> dict[str, Any]:
    return {name: read(value.get(name) if optional else value[name]) for name, optional, read in _plan(kind)}


@cache
def _plan(kind: Any) -> list[tuple[str, bool, Callable[[Any], Any]]]:
    return [(f.name, isinstance(f.type, UnionType), _reader(f.type)) for f in fields(kind) if f.name != "raw"]


def _reader(kind: Any) -> Callable[[Any], Any]:
    if kind is datetime:
        return datetime.fromisoformat
    if isinstance(kind, type) and is_dataclass(kind):
        return lambda value: kind(**_fields(kind, value))
    if get_origin(kind) is tuple:
        read = _reader(get_args(kind)[0])
        return lambda values: tuple(map(read, values))
    if isinstance(kind, UnionType):
        read = _reader(get_args(kind)[0])
        return lambda value: None if value is None else read(value)
    return lambda value: value
