from duetime.client import _reading
from duetime.client._api import Api
from duetime.client._inputs import queue_path
from duetime.client._paging import Pages
from duetime.client._results import Health, Queue
from duetime.client._steps import Steps


def get_queue(api: Api, queue: str) -> Steps[Queue]:
    """Read a queue."""
    return api.call("GET", queue_path(queue), _reading.one(Queue))


def list_queues(api: Api, *, limit: int | None = None) -> Pages[Queue]:
    """The queues, by name."""
    return Pages(api, "/queues", Queue, limit)


def health(api: Api) -> Steps[Health]:
    """Check that the API answers, and read its clock."""
    return api.call("GET", "/health", _reading.one(Health))
