"""Python functions as jobs."""

from duetime.tasks.app import App
from duetime.tasks.run import GiveUp, Run, Snooze
from duetime.tasks.task import Call, Task

__all__ = ["App", "Call", "GiveUp", "Run", "Snooze", "Task"]
