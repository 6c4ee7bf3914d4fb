"""What a YAML scalar means to kubectl, whose parser differs from PyYAML in both directions.

Dates and `1:30` are text, `y` and `n` are booleans, `1e3` and `0o17` are numbers, and a whole
float is an integer, because kubectl passes everything through JSON.
"""

import base64
import math
import re

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    spelling: value
    for value, words in (
        (True, ("y", "yes", "on", "true")),
        (False, ("n", "no", "off", "false")),
        (None, ("", "~", "null")),
    )
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0x[0-9a-f]+|0o[0-7]+|0b[01]+|(?P<octal>0[0-7]*)|[1-9][0-9]*)", re.I)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NUMBER_START = re.compile(r"[-+0-9]|\.[0-9](_?[0-9])*+([eE][-+]?[0-9](_?[0-9])*+)?\Z")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_LONGEST_INTEGER = 70  # 64 bits in binary
_TAG = "tag:yaml.org,2002:"
_TYPES = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}


def scalar(text: str, tag: str | None, *, quoted: bool) -> Scalar:
    """Raises ValueError for one that JSON cannot hold."""
    if tag is None:
        return text if quoted else _plain(text)
    name = tag.removeprefix(_TAG)
    if name == "binary":
        return base64.b64decode(text).decode(errors="replace")
    if name not in _TYPES:
        return text
    if type(value := _plain(text)) not in _TYPES[name]:
        raise ValueError(f"the value is not a !!{name}: remove the tag")
    return value


def number(text: str) -> int | float:
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**63 else value


def _plain(text: str) -> Scalar:
    if text in _WORDS:
        return _WORDS[text]
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"{text} is not a number that JSON can hold: put it in quotes")
    if not _NUMBER_START.match(text):
        return text
    digits = text.replace("_", "")
    if len(digits) <= _LONGEST_INTEGER and (match := _INTEGER.fullmatch(digits)):
        whole = int(digits, 8 if match["octal"] else 0)
        if -(2**63) <= whole < 2**63:
            return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return number(digits)
    return text
