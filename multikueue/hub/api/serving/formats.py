"""The two forms of an answer: the objects themselves, or a `Table` for kubectl to print."""

import time

import msgspec

from multikueue.hub.api.serving.calls import Call
from multikueue.hub.api.views.columns import Subject, columns_of
from multikueue.hub.api.views.objects import Row
from multikueue.model.objects import Object

_META = "meta.k8s.io/v1"


class Format:
    def __init__(self, call: Call) -> None:
        self._call = call

    def opening(self, metadata: Object) -> bytes:
        """A list, up to its first item."""
        resource = self._call.resource
        head = {"apiVersion": resource.api_version, "kind": f"{resource.kind}List"}
        return _left_open(head | {"metadata": metadata, "items": []})

    def item(self, row: Row) -> bytes:
        return row.shown.body

    def single(self, row: Row) -> bytes:
        return row.shown.body

    def bookmark(self, metadata: Object) -> bytes:
        resource = self._call.resource
        head = resource.type_meta
        return msgspec.json.encode(head | {"metadata": metadata})


class _Table(Format):
    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self._columns = columns_of(call.resource, is_job=call.resource in call.leader.kinds)
        self._included = call.request.query.get("includeObject", "Metadata")

    def opening(self, metadata: Object) -> bytes:
        definitions = [column.definition() for column in self._columns]
        head = {"apiVersion": _META, "kind": "Table", "metadata": metadata}
        return _left_open(head | {"columnDefinitions": definitions, "rows": []})

    def item(self, row: Row) -> bytes:
        obj = row.shown.object()
        subject = Subject(obj, row.source, self._call.leader, time.time())
        cells = [column.cell(subject) for column in self._columns]
        partial = {
            "apiVersion": _META,
            "kind": "PartialObjectMetadata",
            "metadata": obj["metadata"],
        }
        included = {"Object": obj, "None": None}.get(self._included, partial)
        return msgspec.json.encode({"cells": cells, "object": included})

    def single(self, row: Row) -> bytes:
        return self.opening({"resourceVersion": str(row.shown.version)}) + self.item(row) + b"]}"

    def bookmark(self, metadata: Object) -> bytes:
        return self.opening(metadata) + b"]}"


def format_for(call: Call) -> Format:
    accepted = call.request.headers.get("Accept", "").partition(",")[0].split(";")
    return _Table(call) if "as=Table" in accepted and "v=v1" in accepted else Format(call)


def _left_open(ending_in_empty_list: Object) -> bytes:
    return msgspec.json.encode(ending_in_empty_list).removesuffix(b"]}")
