"""Label selectors, node affinity, and taints with their tolerations."""

import re
import reprlib
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import msgspec

from multikueue.model.errors import FieldError
from multikueue.model.names import is_dns_subdomain

Operator = Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]

_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_CLAUSE = re.compile(
    r"""\s*+(?: !\s*+(?P<absent>[^\s!=<>(),]++)
              | (?P<key>[^\s!=<>(),]++)\s*+
                (?: (?P<sign>==|!=|[=<>])\s*+(?P<value>[^\s!=<>(),]*+)
                  | (?P<word>in|notin)\s*+\((?P<values>[^()]*+)\) )?
        )\s*+(?:,(?!\s*+\Z)|\Z)""",
    re.VERBOSE,
)
_OPERATORS: dict[str, Operator] = {
    "=": "In",
    "==": "In",
    "in": "In",
    "!=": "NotIn",
    "notin": "NotIn",
    ">": "Gt",
    "<": "Lt",
}


class Requirement(NamedTuple):
    key: str
    operator: Operator
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        if value is None:
            return self.operator in ("NotIn", "DoesNotExist")
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Gt" | "Lt" if _INTEGER.fullmatch(value):
                excess = int(value) - int(self.values[0])
                return excess > 0 if self.operator == "Gt" else excess < 0
        return self.operator == "Exists"


Selector = tuple[Requirement, ...]
"""All of these must hold, so the empty selector matches everything."""


def matches(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(requirement.matches(labels) for requirement in selector)


def could_match(selector: Selector, labels: Mapping[str, str]) -> bool:
    """Whether nodes known only by `labels` might match: other keys are left to the scheduler."""
    return all(each.key not in labels or each.matches(labels) for each in selector)


def is_qualified_name(text: str) -> bool:
    """Whether it may be the key of a label or a taint, or the name of a resource."""
    prefix, slash, name = text.rpartition("/")
    if slash and not is_dns_subdomain(prefix):
        return False
    return _NAME.fullmatch(name) is not None


def check_label(key: str, values: Iterable[str], field: str) -> None:
    if not is_qualified_name(key):
        raise FieldError(field, f"{reprlib.repr(key)} is not a valid label key")
    for value in values:
        if value and not _NAME.fullmatch(value):
            raise FieldError(field, f"{reprlib.repr(value)} is not a valid label value")


def requirement(key: str, operator: Operator, values: Iterable[str], field: str) -> Requirement:
    """A checked Requirement, spelled so that equal ones compare equal."""
    values = tuple(sorted(set(values)))
    if operator in ("Gt", "Lt"):
        if len(values) != 1 or not _INTEGER.fullmatch(values[0]):
            raise FieldError(field, f"{operator} needs exactly one whole number")
    elif bool(values) != (operator in ("In", "NotIn")):
        raise FieldError(field, f"{operator} {'takes no values' if values else 'needs values'}")
    check_label(key, values, field)
    return Requirement(key, operator, values)


def equal_to(labels: Mapping[str, str], field: str) -> Selector:
    """The selector that a `matchLabels` or a `nodeSelector` stands for."""
    return tuple(requirement(k, "In", (v,), f"{field}[{k}]") for k, v in sorted(labels.items()))


def parse_selector(text: str) -> Selector:
    """The syntax of `kubectl -l`, such as `team=a,tier in (x,y),!spot`."""
    found, field = [], "labelSelector"
    position, end = 0, len(text.rstrip())
    while position < end:
        clause = _CLAUSE.match(text, position)
        if clause is None:
            rest = reprlib.repr(text[position:])
            raise FieldError(field, f"cannot read {rest}: write k=v, k!=v, k in (a,b), k or !k")
        found.append(_from_clause(clause, field))
        position = clause.end()
    return tuple(found)


def _from_clause(clause: re.Match[str], field: str) -> Requirement:
    if clause["absent"]:
        return requirement(clause["absent"], "DoesNotExist", (), field)
    if clause["sign"]:
        return requirement(clause["key"], _OPERATORS[clause["sign"]], [clause["value"]], field)
    if clause["word"]:
        values = [value.strip() for value in clause["values"].split(",")]
        return requirement(clause["key"], _OPERATORS[clause["word"]], values, field)
    return requirement(clause["key"], "Exists", (), field)


class LabelSelectorRequirement(msgspec.Struct, omit_defaults=True):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[str] = []


class LabelSelector(msgspec.Struct, rename="camel", omit_defaults=True):
    """A selector as an object's field spells it."""

    match_labels: dict[str, str] = {}
    match_expressions: list[LabelSelectorRequirement] = []

    def compile(self, field: str) -> Selector:
        return equal_to(self.match_labels, f"{field}.matchLabels") + tuple(
            requirement(each.key, each.operator, each.values, f"{field}.matchExpressions[{index}]")
            for index, each in enumerate(self.match_expressions)
        )


class Taint(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    key: str
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    value: str | None = None
    time_added: str | None = None

    def __str__(self) -> str:
        return f"{self.key}{f'={self.value}' if self.value else ''}:{self.effect}"


class Toleration(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    key: str | None = None
    operator: Literal["", "Equal", "Exists"] | None = None
    value: str | None = None
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    toleration_seconds: int | None = None

    def tolerates(self, taint: Taint) -> bool:
        if (self.effect and self.effect != taint.effect) or (self.key and self.key != taint.key):
            return False
        return self.operator == "Exists" or (self.value or "") == (taint.value or "")


def untolerated(taints: Iterable[Taint], tolerations: tuple[Toleration, ...]) -> Taint | None:
    """The first taint that keeps a pod with these tolerations off a node."""
    for taint in taints:
        if taint.effect != "PreferNoSchedule" and not any(t.tolerates(taint) for t in tolerations):
            return taint
    return None
