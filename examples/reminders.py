"""Nudge a user who has been away for a day. Run the worker with: duetime work reminders:app"""

from contextlib import suppress
from datetime import timedelta

from duetime import App, Run
from duetime.errors import Conflict

QUIET = timedelta(hours=24)

app = App()


class Mailer:
    """Stands in for an email service that, like most, ignores a key that it has seen."""

    def __init__(self) -> None:
        self.calls = 0
        self.delivered: dict[str, str] = {}

    def send(self, user_id: int, text: str, *, idempotency_key: str) -> None:
        self.calls += 1
        if idempotency_key not in self.delivered:
            self.delivered[idempotency_key] = text
            print(f"To user {user_id}: {text}", flush=True)


mailer = Mailer()


@app.task("remind", queue="emails", max_attempts=5)
def remind(run: Run, user_id: int, text: str) -> None:
    mailer.send(user_id, text, idempotency_key=run.key)  # A job can run twice. The key makes that one email.


def record_activity(user_id: int) -> None:
    """The key gives each user one reminder, and each activity pushes it back."""
    reminder = remind.job(user_id=user_id, text="We miss you!")
    with suppress(Conflict):  # It is being sent at this very moment, so it is too late to move.
        reminder.enqueue(delay=QUIET, key=f"remind-{user_id}", on_conflict="replace")
