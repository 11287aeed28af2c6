"""One import, from the source's text to the schedule file's."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from duetime.api import exact_json
from duetime.errors import InvalidRequest
from duetime.importing import formats, names
from duetime.importing.drafts import Caveat, Context, Draft, LeftOut
from duetime.schedule_file.model import VERSION, Entry
from duetime.schedule_file.problems import Problems
from duetime.schedule_file.progress import Progress, quietly
from duetime.schedule_file.text import Source
from duetime.schedule_file.writing import comment_lines, field_lines, key_line

# These go under `defaults` when every schedule has them, at the value that most do.
_SHAREABLE = (
    "time_zone",
    "on_missed",
    "on_overlap",
    "grace_s",
    "max_attempts",
    "timeout_s",
    "backoff",
    "directory",
    "input",
)


@dataclass(frozen=True)
class Imported:
    queue: str
    drafts: list[Draft]
    caveats: list[Caveat]
    """All of them, by line."""
    last_comments: list[str]

    def as_json(self) -> str:
        schedules = {draft.name: draft.fields for draft in self.drafts}
        return exact_json.dumps({"version": VERSION, "queue": self.queue, "schedules": schedules})

    def as_yaml(self) -> str:
        return "".join(f"{line}\n" for line in self._lines())

    def _lines(self) -> Iterator[str]:
        yield from field_lines({"version": VERSION, "queue": self.queue}, 0)
        if defaults := self._defaults():
            yield from ("", key_line("defaults", 0), *field_lines(defaults, 1))
        yield from ("", key_line("schedules", 0))
        for draft in self.drafts:
            if draft is not self.drafts[0]:
                yield ""
            yield from comment_lines([*draft.comments, *(f"Warning: {text}" for _, text in sorted(draft.caveats))], 1)
            yield key_line(draft.name, 1)
            own = {key: value for key, value in draft.fields.items() if key not in defaults or value != defaults[key]}
            yield from field_lines(own, 2)
        if self.last_comments:
            yield from ("", *comment_lines(self.last_comments, 0))

    def _defaults(self) -> dict[str, Any]:
        defaults = {}
        for key in _SHAREABLE:
            if all(key in draft.fields for draft in self.drafts):
                [(usual, count)] = Counter(exact_json.dumps(draft.fields[key]) for draft in self.drafts).most_common(1)
                if count > max(1, len(self.drafts) / 2):
                    defaults[key] = exact_json.loads(usual.encode())
        return defaults


def import_source(
    source: Source, queue: str, context: Context, *, has_users: bool | None = None, progress: Progress = quietly
) -> Imported:
    drafts: dict[str, Draft] = {}
    twins: Counter[str] = Counter()

    def add(draft: Draft) -> None:
        name = draft.name
        while draft.name in drafts:
            twins[name] += 1
            draft.name = names.for_twin(name, twins[name] + 1)
        _check(draft, queue, context.now)
        if draft.name != name:
            draft.warn(draft.line, f"an earlier schedule is named {name} too, so these names depend on their order.")
        drafts[draft.name] = draft
        context.caveats += [Caveat(line, f"{draft.name}: {text}") for line, text in draft.caveats]

    with Problems(source.name) as problems:
        readers = formats.readers(source, context, has_users)

        def read_each() -> Iterator[None]:
            for read in readers:
                with problems.going_on():
                    try:
                        add(read())
                    except LeftOut as left_out:
                        context.caveats.append(left_out.caveat)
                yield

        progress(read_each(), "Importing", len(readers))
    return Imported(queue, list(drafts.values()), sorted(context.caveats), context.last_comments)


def _check(draft: Draft, queue: str, now: int) -> None:
    try:
        Entry.checked({"queue": queue, "name": draft.name, **draft.fields}).rehearse(now)
    except InvalidRequest as error:
        raise LeftOut(draft.line, f"{draft.name}: {error.message}") from None
