import pytest

from duetime import App
from duetime.testing import Sandbox


@pytest.fixture
def app():
    return App()


@pytest.fixture
def box(app):
    with Sandbox(app, now="2027-11-14T10:00Z") as box:
        yield box
