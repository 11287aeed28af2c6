"""The options that several commands share."""

from typing import Annotated

import typer

Url = Annotated[
    str | None, typer.Option("--url", envvar="DUETIME_URL", metavar="URL", help="The API.", show_default=False)
]
