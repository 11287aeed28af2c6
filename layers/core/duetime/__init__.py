"""Duetime: delayed and recurring jobs, on time, in your own AWS account."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["App", "AsyncClient", "Client", "DuetimeError", "GiveUp", "Run", "Snooze", "Task"]

if TYPE_CHECKING:
    from duetime.client import AsyncClient, Client
    from duetime.errors import DuetimeError
    from duetime.tasks import App, GiveUp, Run, Snooze, Task
else:
    # Lazy, because the Lambdas and `duetime --help` import this package too, and need none of these.
    _HOMES = {"AsyncClient": "client", "Client": "client", "DuetimeError": "errors"}

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"duetime.{_HOMES.get(name, 'tasks')}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
