"""Tells a file's format from its content, and finds the schedules in it."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from duetime.importing import crontab, eventbridge, kubernetes
from duetime.importing.drafts import Context, Draft
from duetime.schedule_file.problems import Problem
from duetime.schedule_file.text import Source
from duetime.schedule_file.tree import Map, documents

Reader = Callable[[], Draft]

_FIRST_LINE = re.compile(r"^[^\S\n]*+([^#\s].*)", re.MULTILINE)
_YAML_OR_JSON = re.compile(r"""[\[{]|```|---|%YAML|-\s|["']?[A-Za-z]\w*+["']?\s*+:""")
_LISTS = ("items", "Rules", "Schedules")


def readers(source: Source, context: Context, has_users: bool | None) -> list[Reader]:
    """One for each thing that may be a schedule, so that each can fail alone."""
    first = _FIRST_LINE.search(source.text)
    if not (first and _YAML_OR_JSON.match(first[1])):
        return crontab.read(source, context, has_users)

    found: list[Reader] = []
    rule = None  # the one that a list of targets would belong to
    for line, document in documents(source.text):
        objects = list(_objects(line, document, context))
        for values in objects:
            if "Targets" in values and "Name" not in values:
                _attach(values, rule)
                rule = None
                continue
            found.append(partial(_reader_of(values), values, context))
            rule = values if "Name" in values and (values is document or isinstance(document, list)) else None
    return found


def _objects(line: int, value: Any, context: Context) -> Iterator[Map]:
    if isinstance(value, list):
        for item in value:
            yield from _objects(line, item, context)
    elif not isinstance(value, Map):
        raise _unknown(line)
    elif key := next((key for key in _LISTS if key in value), None):
        if value.get("NextToken"):
            context.warn(value.line_of("NextToken"), "this is one page of a longer list. Fetch it without --max-items.")
        for item in _objects(value.line_of(key), value[key] or [], context):
            if value.get("kind") == "CronJobList":  # the API server leaves it out of the items
                item.setdefault("kind", "CronJob")
            yield item
    else:
        yield value


def _attach(targets: Map, rule: Map | None) -> None:
    if rule is None:
        raise Problem(targets.line, "these targets name no rule. Put each list just after its `describe-rule`.")
    rule.inherit(targets)


def _reader_of(values: Map) -> Callable[[Map, Context], Draft]:
    if "kind" in values:
        return kubernetes.read
    if "Name" in values or "ScheduleExpression" in values:
        return eventbridge.read
    if "schedules" in values:
        raise Problem(values.line, "this is a schedule file already. Give it to `duetime plan`.")
    raise _unknown(values.line)


def _unknown(line: int) -> Problem:
    return Problem(line, "this is not a crontab, a Kubernetes object, or an EventBridge schedule or rule.")
