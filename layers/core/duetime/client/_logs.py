"""httpx logs each request at INFO. A worker's polls would flood an app's log, and a payload's URL is a permission."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_sending = ContextVar("duetime_sending", default=False)
_httpx = logging.getLogger("httpx")
_httpx.addFilter(lambda _: not _sending.get() or _httpx.isEnabledFor(logging.DEBUG))


@contextmanager
def only_at_debug() -> Iterator[None]:
    """For the requests within it. The app's own are logged as before."""
    token = _sending.set(True)
    try:
        yield
    finally:
        _sending.reset(token)
