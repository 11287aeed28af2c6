"""The `duetime` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import sys

import typer

from duetime.cli import dev
from duetime.errors import DuetimeError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(dev.dev)


@app.callback()
def about() -> None:
    """Delayed and recurring jobs, on time."""


def main() -> None:
    try:
        app()
    except DuetimeError as error:
        sys.exit(f"duetime: {error.message}")
