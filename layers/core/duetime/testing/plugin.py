"""The pytest plugin."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from duetime.testing import Sandbox


@pytest.fixture
def duetime_sandbox() -> Iterator[Callable[..., "Sandbox"]]:
    """Call it as you would `Sandbox`. The sandbox that it returns is open until the test ends."""
    from duetime.testing import Sandbox

    with ExitStack() as stack:

        def open_sandbox(*args: Any, **kwargs: Any) -> Sandbox:
            return stack.enter_context(Sandbox(*args, **kwargs))

        yield open_sandbox
