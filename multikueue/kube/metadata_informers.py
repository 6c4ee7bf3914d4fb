"""Informers for which the server leaves out the objects' contents."""

from typing import ClassVar

from multikueue.kube.informer import Informer
from multikueue.model.objects import Object

_AS = "application/json;g=meta.k8s.io;v=v1;as="


class MetadataInformer(Informer):
    list_headers: ClassVar = {"Accept": f"{_AS}PartialObjectMetadataList"}
    watch_headers: ClassVar = {"Accept": f"{_AS}PartialObjectMetadata"}


class NameInformer(Informer):
    """For one namespace. Metadata is too much of a Secret: `kubectl apply` puts its data there."""

    list_headers: ClassVar = {"Accept": f"{_AS}Table"}
    watch_headers: ClassVar = list_headers
    view_query: ClassVar = {"includeObject": "None"}

    def as_list(self, table: Object) -> Object:
        items = [{"metadata": self._named(row)} for row in table.get("rows") or ()]
        return {"metadata": table.get("metadata"), "items": items}

    def as_object(self, table: Object) -> Object:
        [row] = table.get("rows") or [{"cells": [""]}]  # a bookmark needs none
        return {"metadata": table["metadata"] | self._named(row)}

    def _named(self, row: Object) -> Object:
        return {"namespace": self.namespace, "name": row["cells"][0], "uid": ""}
