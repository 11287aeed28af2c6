import json
import os
import sys
from contextlib import closing
from functools import partial
from typing import NamedTuple

import pytest

from duetime.cli import main
from duetime.client import Client
from tests.client.server import URL, Server


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def server():
    with closing(Server()) as server:
        yield server


@pytest.fixture
def client(server):
    return Client(URL, transport=server.transport)


@pytest.fixture
def duetime(server, monkeypatch, capsys):
    """Runs the command in this process."""
    monkeypatch.setenv("DUETIME_URL", URL)
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("duetime.client._client.sleep", lambda seconds: None)
    monkeypatch.setattr("duetime.client.Client", partial(Client, transport=server.transport))
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # which Typer replaces

    def run(words, *arguments):
        monkeypatch.setattr(sys, "argv", ["duetime", *words.split(), *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def terminal(duetime, monkeypatch):
    """Makes standard output look like a terminal of some width, without colours."""

    def resize(columns):
        monkeypatch.setenv("TERM", "dumb")
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        monkeypatch.setattr("shutil.get_terminal_size", lambda *_, **__: os.terminal_size((columns, 24)))

    return resize
