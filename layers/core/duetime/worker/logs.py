"""The worker's log. Errors and names come from users, so nothing reaches a terminal as a control code."""

import logging
import re

logger = logging.getLogger("duetime.worker")

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def as_text(text: str) -> str:
    """Spells out each control character but the tab and the newline."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def as_line(text: str, limit: int = 300) -> str:
    line = text.partition("\n")[0]
    return as_text(line if len(line) <= limit else line[:limit] + "…")


def log_to_stderr() -> None:
    """For the commands. An app that has set up logging for itself keeps its handlers and its format."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logger.disabled = False  # as `dictConfig` leaves, by default, each logger that it does not name
    if logger.level == logging.NOTSET:
        logger.setLevel(logging.INFO)
