from duetime.api import models, paging, requests
from duetime.api.views import Reply
from duetime.engine.core import Engine


def get_queue(engine: Engine, queue: str) -> Reply:
    """Read a queue."""
    engine.queues.require(queue)
    return Reply(_view(engine, queue))


def list_queues(engine: Engine, query: requests.Paging) -> Reply:
    """List the queues, by name."""
    after = paging.position("queues", query.cursor) or ""
    names = [name for name in engine.queues.names() if name > after]
    page = names[: query.limit]
    return paging.reply("queues", [_view(engine, name) for name in page], page[-1] if page != names else None)


def _view(engine: Engine, name: str) -> str:
    queues = engine.queues
    view = models.Queue(name=name, paused=False, rate_per_s=None, sqs_url=queues.url(name), backlog=queues.depth(name))
    return view.model_dump_json()
