"""From the bytes of a YAML or JSON file to the values that kubectl would send."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from multikueue.model.objects import Object, is_deeper
from multikueue.model.yaml_documents import MOST_DEPTH, TOO_DEEP, Document, Unreadable, read_yaml
from multikueue.model.yaml_scalars import number

__all__ = ["Document", "Unreadable", "parse", "text_of"]

log = logging.getLogger(__name__)

_ALIASED_MIB = 64
_SPACE = re.compile(r"\s*")


def text_of(source: str, data: bytes) -> str:
    """Files that `cat` has joined have a byte-order mark at the start of each."""
    try:
        return data.decode(json.detect_encoding(data)).replace("\n\ufeff", "\n")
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
            _warn_of_repeat(Unreadable(source, line, f"this object has {key} twice"))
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
            raise Unreadable(source, line, TOO_DEEP) from None
        if is_deeper(value, MOST_DEPTH):
            raise Unreadable(source, line, TOO_DEEP)
        yield Document(line, value)


def _yaml(source: str, text: str) -> Iterator[Document]:
    return read_yaml(source, text, aliased_mib=_ALIASED_MIB, on_repeat=_warn_of_repeat)


def _warn_of_repeat(repeat: Unreadable) -> None:
    log.warning("%s; the later one counts, as for kubectl", repeat)
