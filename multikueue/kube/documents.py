"""From the bytes of YAML or JSON to the values that kubectl would send."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from multikueue.kube.yaml_scalars import number, scalar
from multikueue.model.errors import Problem
from multikueue.model.objects import Object

log = logging.getLogger(__name__)

_MOST_DEPTH = 200
_MOST_ALIASED = 2**26  # characters, so that aliases of aliases cannot fill the memory
_SPACE = re.compile(r"\s*")
_TOO_DEEP = "it is nested too deeply"
_LATER_COUNTS = "the later one counts, as for kubectl"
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


class Unreadable(Problem):
    def __init__(self, source: str, line: int, message: str) -> None:
        super().__init__(f"{source}:{line}: {message}")
        self.line = line


def text_of(source: str, data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Unreadable(source, line, "not valid text: save it as UTF-8") from None


def parse(source: str, data: bytes) -> list[Document]:
    """The documents that are not empty. `source` names the data in errors."""
    text = text_of(source, data)
    failures = []
    # As for kubectl, text that opens with a brace is JSON, unless it only parses as YAML.
    for read in (_json, _yaml) if text.lstrip().startswith("{") else (_yaml,):
        try:
            return [document for document in read(source, text) if document.value is not None]
        except Unreadable as failure:
            failures.append(failure)
    raise max(failures, key=lambda failure: failure.line)


def _json(source: str, text: str) -> Iterator[Document]:
    def mapping(pairs: list[tuple[str, Any]]) -> Object:
        if len(found := dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            log.warning("%s:%d: this object has %s twice; %s", source, line, key, _LATER_COUNTS)
        return found

    decoder = json.JSONDecoder(object_pairs_hook=mapping, parse_float=number, parse_constant=str)
    line, start, end = 1, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line, start = line + text.count("\n", start, space.end()), space.end()
        try:
            value, end = decoder.raw_decode(text, start)
            json.dumps(value, ensure_ascii=False, allow_nan=False).encode()  # it can be sent
        except json.JSONDecodeError as error:
            message = f"not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}"
            raise Unreadable(source, error.lineno, message) from None
        except ValueError as error:
            raise Unreadable(source, line, f"not valid JSON: {error}") from None
        except RecursionError:
            raise Unreadable(source, line, _TOO_DEEP) from None
        yield Document(line, value)


def _yaml(source: str, text: str) -> Iterator[Document]:
    events = yaml.parse(text, yaml.CSafeLoader)
    try:
        for event in events:
            if isinstance(event, yaml.NodeEvent):
                yield Document(_line(event), _Builder(source, events).value(event, 0))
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


def _advice(text: str, line: int) -> str | None:
    """The parser may notice a slip only a line or two after it."""
    above = "\n".join(text.splitlines()[max(0, line - 3) : line])
    return next((advice for slip, advice in _SLIPS.items() if re.search(slip, above, re.M)), None)


class _Builder:
    """Builds one document from the parser's events."""

    def __init__(self, source: str, events: Iterator[yaml.Event]) -> None:
        self._source = source
        self._events = events
        self._anchors: dict[str | None, tuple[Any, int]] = {}  # each value with its size
        self._written = self._aliased = 0

    def value(self, event: yaml.NodeEvent, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if depth > _MOST_DEPTH:
            raise self._mistake(event, _TOO_DEEP)
        before = self._written + self._aliased
        self._written += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, depth + 1) for item in self._members()]
        else:
            value = self._mapping(depth)
        if event.anchor:
            self._anchors[event.anchor] = value, self._written + self._aliased - before
        return value

    def _members(self) -> Iterator[yaml.NodeEvent]:
        while isinstance(event := next(self._events), yaml.NodeEvent):
            yield event

    def _alias(self, event: yaml.AliasEvent) -> Any:
        if event.anchor not in self._anchors:
            raise self._mistake(event, f"no &{event.anchor} ends before this in the same document")
        value, size = self._anchors[event.anchor]
        self._aliased += size
        if self._aliased > _MOST_ALIASED:
            raise self._mistake(event, f"aliases expand to more than {_MOST_ALIASED >> 20} MiB")
        return value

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
            key, value = self._key(event, depth), self.value(next(members), depth + 1)
            if key == "<<" and not getattr(event, "style", None):
                mapping |= self._merged(event, value)  # kubectl lets it override the keys above it
                continue
            if key in lines:
                self._repeated(event, f"{key} is also on line {lines[key]}", depth)
            mapping[key], lines[key] = value, _line(event)
        return mapping

    def _key(self, event: yaml.NodeEvent, depth: int) -> str:
        key = self.value(event, depth + 1)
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
        log.warning("%s", self._mistake(event, f"{what}; {_LATER_COUNTS}"))

    def _mistake(self, event: yaml.NodeEvent, message: str) -> Unreadable:
        return Unreadable(self._source, _line(event), message)


def _line(event: yaml.Event) -> int:
    assert event.start_mark
    return event.start_mark.line + 1
