from duetime.api import models
from duetime.api.views import Reply
from duetime.engine.clock import format_time
from duetime.engine.core import Engine
from duetime.engine.records import Range


def health(engine: Engine) -> Reply:
    """Check that the API can read its table."""
    engine.store.get(Range, "0")
    return Reply(models.Health(status="ok", now=format_time(engine.clock.now())).model_dump_json())


def openapi(engine: Engine) -> Reply:
    """Read this document."""
    from duetime.api.openapi import document  # late, because it is built from the routes, which include this one

    return Reply(document())
