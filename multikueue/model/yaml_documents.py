"""From YAML text to the values that kubectl would send, within limits on nesting and aliases."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import yaml

from multikueue.model.errors import Problem
from multikueue.model.objects import Object
from multikueue.model.yaml_scalars import scalar

MOST_DEPTH = 200
TOO_DEEP = f"it is nested more than {MOST_DEPTH} deep"

_VALUE_BYTES = 32  # what a value counts for besides its text, or `[]` would be free
_ALIASED_FOR_EACH_WRITTEN = 10
_MOST_TAG_DIRECTIVES = 1000  # libyaml compares each with all those before it
_NO_ANCHOR = "this *alias has no &anchor before it in its document; if it is text, put it in quotes"
_SLIPS = {
    r"^ *\t.*\Z": "indent with spaces, not tabs",
    r"^```": "remove the ``` lines of Markdown",
    r"(^ *|:)\xa0": "replace the no-break spaces on or just above this line with plain ones",
    r"^\s*//": "JSON and YAML have no // comments",
}


class Document(NamedTuple):
    line: int
    value: Any
    """Aliases share their parts, so do not change it in place."""
    blank_keys: frozenset[str] = frozenset()
    """Those of its own keys that have nothing after them, not even `null`."""


class Unreadable(Problem):
    """Its message may name a key, but quotes no value, which could be a credential."""

    def __init__(self, source: str, line: int, message: str) -> None:
        super().__init__(f"{source}:{line}: {message}")
        self.line = line
        self.message = message


def read_yaml(
    source: str, text: str, *, aliased_mib: int, on_repeat: Callable[[Unreadable], None]
) -> Iterator[Document]:
    """All its aliases together may stand for `aliased_mib`, and ten times the text's length.

    `on_repeat` hears of a key that an inner mapping has twice. If it returns, the later counts.
    """
    if text.count("%TAG ") > _MOST_TAG_DIRECTIVES:
        raise Unreadable(source, 1, f"it has more than {_MOST_TAG_DIRECTIVES} %TAG directives")
    events = yaml.parse(text, yaml.CSafeLoader)
    most_aliased = (aliased_mib << 20) + _ALIASED_FOR_EACH_WRITTEN * len(text)
    builder = _Builder(source, events, most_aliased, on_repeat)
    try:
        for event in events:
            if isinstance(event, yaml.NodeEvent):
                yield builder.document(event)
    except yaml.MarkedYAMLError as error:
        assert error.problem_mark
        line, column = error.problem_mark.line + 1, error.problem_mark.column + 1
        message = f"not valid YAML at column {column}: {error.problem}"
        if advice := _advice(text, line):
            message += f"; {advice}"
        elif error.context_mark and error.context_mark.line + 1 != line:
            message += f", {error.context} that starts on line {error.context_mark.line + 1}"
        raise Unreadable(source, line, message) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise Unreadable(source, line, f"not valid YAML: {error.reason}") from None
    except UnicodeDecodeError:  # a tag's %-escapes
        raise Unreadable(source, 1, "not valid YAML: a tag is not UTF-8") from None


def _advice(text: str, line: int) -> str | None:
    """The parser may notice a slip only a line or two after it."""
    above = "\n".join(text.splitlines()[max(0, line - 3) : line])
    return next((advice for slip, advice in _SLIPS.items() if re.search(slip, above, re.M)), None)


class _Anchored(NamedTuple):
    value: Any
    size: int
    height: int


class _Builder:
    """Builds documents from the parser's events."""

    def __init__(
        self,
        source: str,
        events: Iterator[yaml.Event],
        most_aliased: int,
        on_repeat: Callable[[Unreadable], None],
    ) -> None:
        self._source = source
        self._events = events
        self._most_aliased = most_aliased
        self._on_repeat = on_repeat
        self._anchors: dict[str | None, _Anchored] = {}
        self._blank_keys: set[str] = set()
        self._written = self._aliased = 0
        self._deepest = 0
        """The depth that the value under way has reached, counting what its aliases stand for."""

    def document(self, event: yaml.NodeEvent) -> Document:
        self._anchors.clear()
        self._blank_keys.clear()
        return Document(_line(event), self._value(event, 0), frozenset(self._blank_keys))

    def _value(self, event: yaml.NodeEvent, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if depth > MOST_DEPTH:
            raise self._mistake(event, TOO_DEEP)
        size_before, deepest_before = self._written + self._aliased, self._deepest
        self._written += _VALUE_BYTES
        self._deepest = depth
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._members()]
        else:
            value = self._mapping(depth)
        if event.anchor:
            size = self._written + self._aliased - size_before
            self._anchors[event.anchor] = _Anchored(value, size, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _members(self) -> Iterator[yaml.NodeEvent]:
        while isinstance(event := next(self._events), yaml.NodeEvent):
            yield event

    def _alias(self, event: yaml.AliasEvent, depth: int) -> Any:
        if (anchored := self._anchors.get(event.anchor)) is None:
            raise self._mistake(event, _NO_ANCHOR)
        self._aliased += anchored.size
        self._deepest = max(self._deepest, depth + anchored.height)
        if self._aliased > self._most_aliased:
            most = self._most_aliased >> 20
            raise self._mistake(event, f"aliases expand to more than {most} MiB")
        if self._deepest > MOST_DEPTH:
            raise self._mistake(event, TOO_DEEP)
        return anchored.value

    def _scalar(self, event: yaml.ScalarEvent) -> Any:
        self._written += len(event.value)
        try:
            return scalar(event.value, event.tag, quoted=bool(event.style))
        except ValueError as error:
            raise self._mistake(event, str(error)) from None

    def _mapping(self, depth: int) -> Object:
        mapping: Object = {}
        lines: dict[str, int] = {}
        members = self._members()
        for event in members:
            key, after = self._key(event, depth), next(members)
            value = self._value(after, depth + 1)
            if depth == 0 and value is None and getattr(after, "value", None) == "":
                self._blank_keys.add(key)
            if key == "<<" and not getattr(event, "style", None):
                mapping |= self._merged(event, value)  # kubectl lets it override the keys above it
                continue
            if key in lines:
                self._repeated(event, f"{key} is also on line {lines[key]}", depth)
            mapping[key], lines[key] = value, _line(event)
        return mapping

    def _key(self, event: yaml.NodeEvent, depth: int) -> str:
        key = self._value(event, depth + 1)
        if key is None or isinstance(key, dict | list):
            message = "a key must be text: fill in any {{ template }}, or put it in quotes"
            raise self._mistake(event, message)
        return key if isinstance(key, str) else json.dumps(key)

    def _merged(self, event: yaml.NodeEvent, value: Any) -> Object:
        parts = value if isinstance(value, list) else [value]
        if not all(isinstance(part, dict) for part in parts):
            raise self._mistake(event, "<< takes a mapping, or a list of them")
        return {key: inner for part in reversed(parts) for key, inner in part.items()}

    def _repeated(self, event: yaml.NodeEvent, what: str, depth: int) -> None:
        if depth == 0:  # kubectl would drop the first object without a word
            raise self._mistake(event, f"{what}: remove one, or put --- between two objects")
        self._on_repeat(self._mistake(event, what))

    def _mistake(self, event: yaml.NodeEvent, message: str) -> Unreadable:
        return Unreadable(self._source, _line(event), message)


def _line(event: yaml.Event) -> int:
    assert event.start_mark
    return event.start_mark.line + 1
