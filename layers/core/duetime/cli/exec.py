import os
from typing import Annotated

import typer

from duetime.cli.options import Url
from duetime.cli.work import Concurrency, Grace


def exec_command(
    command: Annotated[list[str], typer.Argument(metavar="COMMAND", help="The program and its arguments, after --.")],
    queue: Annotated[list[str], typer.Option(metavar="Q", help="Repeat it for more; earlier ones go first.")],
    concurrency: Concurrency = 1,
    grace_s: Grace = 30,
    url: Url = None,
) -> None:
    """Run a command once per job, with the payload as JSON on standard input. Exit 0 is success."""
    from duetime.client import Client
    from duetime.worker.command import Command
    from duetime.worker.polling import Worker

    client = Client(url)
    os.environ["DUETIME_URL"] = client.url  # so that the command can call `duetime` too
    Worker(client, Command(client, command), queue, concurrency=concurrency, grace_s=grace_s).serve()
