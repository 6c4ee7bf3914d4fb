"""Prints objects for `kubectl apply`."""

import sys
from collections.abc import Iterable

import yaml

from multikueue.cli.client import terminal
from multikueue.cli.formats import ManifestFormat
from multikueue.model.objects import Object


def show_manifests(objects: Iterable[Object], output: ManifestFormat = ManifestFormat.YAML) -> None:
    if output is ManifestFormat.JSON:
        terminal.show_json({"apiVersion": "v1", "kind": "List", "items": list(objects)})
    else:
        yaml.safe_dump_all(objects, sys.stdout, sort_keys=False, default_flow_style=None, width=100)
        sys.stdout.flush()
