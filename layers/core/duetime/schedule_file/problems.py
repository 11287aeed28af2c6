"""What is wrong with a file, and on which line."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from duetime.errors import InvalidRequest

MAX_SHOWN = 20


class Problem(Exception):
    def __init__(self, line: int, text: str) -> None:
        super().__init__(line, text)
        self.line, self.text = line, text

    def in_file(self, name: str) -> str:
        return f"{name}, line {self.line}: {self.text}"


class Problems:
    """Gathers a file's problems, so that one run reports them all, and raises them as one error."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._found: dict[str, None] = {}  # a bad default would be reported for every schedule

    def __enter__(self) -> "Problems":
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, Problem):
            self._add(error)
        elif error:
            return
        if self._found:
            raise refusal(list(self._found)) from None

    @contextmanager
    def going_on(self) -> Iterator[None]:
        """A problem ends only this block."""
        try:
            yield
        except Problem as problem:
            self._add(problem)

    def _add(self, problem: Problem) -> None:
        self._found[problem.in_file(self._name)] = None


def refusal(messages: Sequence[str]) -> InvalidRequest:
    """The first is the error's message, and the others are its notes."""
    error = InvalidRequest(messages[0])
    for message in messages[1:MAX_SHOWN]:
        error.add_note(message)
    if len(messages) > MAX_SHOWN:
        error.add_note(f"There are {len(messages) - MAX_SHOWN:,} more problems.")
    return error


@contextmanager
def on_line(line: int) -> Iterator[None]:
    """Gives a line to what the API's own rules refuse."""
    try:
        yield
    except InvalidRequest as error:
        raise Problem(line, error.message) from None
