"""Which objects a list, a watch or a delete by selector is about, of those that its user sees."""

import re
import reprlib
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import NamedTuple

from multikueue.hub.api.serving import statuses
from multikueue.hub.api.serving.calls import Call
from multikueue.hub.api.serving.streams import Pacer
from multikueue.hub.api.verbs.sources import Sources
from multikueue.hub.api.views.objects import Row
from multikueue.hub.leadership.leader import Leader
from multikueue.model.errors import FieldError
from multikueue.model.objects import Key, Object, dig
from multikueue.model.resources import NAMESPACE, Resource
from multikueue.model.selectors import matches, parse_selector
from multikueue.store.collection import Entry

_FIRST_SLICE, _LARGEST_SLICE = 512, 8192
# Kubernetes names this one differently from the field that it reads.
_ALIASES = {"status.successful": "status.succeeded"}
_FIELD_TERM = re.compile(
    r"(?:(?P<field>[^,!=]++)(?P<sign>!=|==|=)(?P<value>(?:[^,=\\]|\\[,=\\])*+))?(?:,|\Z)"
)


class _FieldTest(NamedTuple):
    field: str
    equal: bool
    value: str

    def passes(self, obj: Object) -> bool:
        absent = "0" if self.field in _ALIASES else ""
        found = dig(obj, *_ALIASES.get(self.field, self.field).split("."))
        return (str(found or absent) == self.value) == self.equal


class Selection:
    def __init__(self, call: Call) -> None:
        query = call.request.query
        try:
            self.labels = parse_selector(query.get("labelSelector", ""))
        except FieldError as error:
            raise statuses.bad_request(str(error)) from None
        self._tests = list(_parse_fields(query.get("fieldSelector", ""), call.view.fields))
        if call.name:
            self._tests.append(_FieldTest("metadata.name", True, call.name))
        self._needs_body = any(not test.field.startswith("metadata.") for test in self._tests)
        self._call = call
        self.fields = {test.field: test.value for test in self._tests if test.equal}
        """The fields that must have one value."""
        self._namespace = call.namespace or self.fields.get("metadata.namespace", "")
        self._source_name = call.view.source_name(self.fields)

    def admits(self, shown: Entry) -> bool:
        if self.labels and not matches(self.labels, shown.labels):
            return False
        if not self._tests:
            return True
        namespace, name = shown.key
        named = {"metadata": {"namespace": namespace, "name": name}}
        obj = shown.object() if self._needs_body else named
        return all(test.passes(obj) for test in self._tests)

    def rows(self, source: Entry | None) -> list[Row]:
        if source is None or not self._covers(source.key):
            return []
        if self._call.view.keeps_labels and not matches(self.labels, source.labels):
            return []  # before the cost of deriving it
        shown = self._call.view.show(self._call.leader, source)
        return [Row(source, each) for each in shown if self.admits(each)]

    @property
    def namespaces(self) -> list[str]:
        """Those to look in, in order. The empty one stands for all."""
        user = self._call.user
        if user.sees_all or not self._call.view.source.namespaced:
            return [self._namespace]
        return sorted(each for each in user.namespaces if self._namespace in ("", each))

    async def sources(self, version: int, after: Key | None = None) -> AsyncIterator[Entry]:
        """The entries that may give rows, as they stood at `version`, in key order."""
        leader, resources = self._call.leader, self._call.view.sources(self._call.leader)
        for namespace in self.namespaces:
            if self._source_name is not None and version == leader.database.version and not after:
                for entry in named(leader, resources, namespace, self._source_name):
                    yield entry
            else:
                async for entry in scan(leader, resources, version, namespace, after):
                    if self._is_seen(entry.key):  # or a page would tell that more follow
                        yield entry

    def _covers(self, key: Key) -> bool:
        is_asked_for = self._namespace in ("", key[0]) and self._source_name in (None, key[1])
        return is_asked_for and self._is_seen(key)

    def _is_seen(self, key: Key) -> bool:
        namespace = key[1] if self._call.view.source is NAMESPACE else key[0]
        return not namespace or self._call.user.sees(namespace)


def named(leader: Leader, resources: Sequence[Resource], namespace: str, name: str) -> list[Entry]:
    """The entries of that name, in one namespace or in all."""
    committed, sources = leader.database.committed, Sources(leader.database, resources)
    everywhere = resources[0].namespaced and not namespace
    spaces = [key[1] for key in committed[NAMESPACE].entries] if everywhere else [namespace]
    return [entry for space in spaces for entry in sources.at((space, name))]


async def scan(
    leader: Leader,
    resources: Sequence[Resource],
    version: int,
    namespace: str,
    after: Key | None = None,
) -> AsyncIterator[Entry]:
    """`Sources.scan` in slices, so that the hub carries on while the caller works."""
    sources, size, pacer = Sources(leader.database, resources), _FIRST_SLICE, Pacer()
    while True:
        entries = sources.scan(version, namespace, after, size)
        for entry in entries:
            yield entry
            if pacer.is_due():
                await pacer.pause()
        if len(entries) < size:
            return
        after, size = entries[-1].key, min(2 * size, _LARGEST_SLICE)


def _parse_fields(text: str, known: tuple[str, ...]) -> Iterator[_FieldTest]:
    position = 0
    while position < len(text):
        if (term := _FIELD_TERM.match(text, position)) is None:
            advice = "write field=value or field!=value, with commas between"
            problem = f"cannot read {reprlib.repr(text[position:])}: {advice}"
            raise statuses.bad_request(f"fieldSelector: {problem}")
        position = term.end()
        if not term["sign"]:
            continue
        if term["field"] not in known:
            problem = f"field label not supported: {term['field']}; use {', '.join(known)}"
            raise statuses.bad_request(problem)
        yield _FieldTest(
            term["field"], term["sign"] != "!=", re.sub(r"\\(.)", r"\1", term["value"])
        )
