"""A typed client for the whole API, blocking and async.

Each operation is written once, as a generator that yields what to send and how long to wait. `Client` and
`AsyncClient` only carry those steps out.
"""

from duetime.client._async_client import AsyncClient
from duetime.client._client import Client
from duetime.client._inputs import Completion, Duration, NewJob, ScheduleOptions
from duetime.client._json import RawJson
from duetime.client._results import (
    Attempt,
    Backoff,
    Health,
    Job,
    JobSummary,
    LastRun,
    Lease,
    Queue,
    Renewal,
    Schedule,
    ScheduleSummary,
)

__all__ = [
    "AsyncClient",
    "Attempt",
    "Backoff",
    "Client",
    "Completion",
    "Duration",
    "Health",
    "Job",
    "JobSummary",
    "LastRun",
    "Lease",
    "NewJob",
    "Queue",
    "RawJson",
    "Renewal",
    "Schedule",
    "ScheduleOptions",
    "ScheduleSummary",
]
