"""The example's app and Lambda handler as they are, and one more task, since none of the example's ever fails."""

from lambda_worker import app, handler

__all__ = ["app", "handler"]


@app.task("fail_once", queue="emails")
def fail_once(run):
    if run.attempt == 1:
        raise ConnectionError("The mail server is down.")
