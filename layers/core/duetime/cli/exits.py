"""Exit codes. Scripts rely on them, so they never change."""

from duetime.errors import (
    Conflict,
    DuetimeError,
    Forbidden,
    InvalidRequest,
    Misconfigured,
    NotFound,
    TooLarge,
    Unavailable,
)

FAILED = 1
CLOSED_PIPE = 141  # what a shell reports for SIGPIPE

_CODES: dict[type[DuetimeError], int] = {
    InvalidRequest: 2,  # as for a mistake in the arguments
    TooLarge: 2,
    NotFound: 3,
    Conflict: 4,
    Unavailable: 5,
    Forbidden: 6,
    Misconfigured: 7,
}


def code_for(error: DuetimeError) -> int:
    return next((code for kind, code in _CODES.items() if isinstance(error, kind)), FAILED)
