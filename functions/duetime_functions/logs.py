"""Structured logs. The engine's own loggers are children of this one. No line ever holds a request's body."""

from traceback import format_tb

from aws_lambda_powertools import Logger

logger = Logger(service="duetime")


def log_unexpected(error: BaseException) -> None:
    """Logs where it happened, but not the error's message, which may quote a payload."""
    logger.error("Unexpected error", extra={"error": type(error).__name__, "stack": format_tb(error.__traceback__)})
