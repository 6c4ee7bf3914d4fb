"""`multikueue token create`, `list` and `revoke`"""

import json
import os
import sys
import time
from pathlib import Path
from typing import NamedTuple

import yaml

from multikueue.cli.client import terminal
from multikueue.cli.client.confirmation import confirm
from multikueue.cli.client.connection import Hub, check_name
from multikueue.cli.client.terminal import Cell, Columns
from multikueue.cli.formats import Format, ManifestFormat
from multikueue.host.files import writing_private
from multikueue.host.kubeconfigs import cluster_at, kubeconfig_text
from multikueue.model.access.roles import EVERY_NAMESPACE, Role
from multikueue.model.access.tokens import ADMIN_TOKEN, TOKEN, TokenSpec, has_expired, name_in_token
from multikueue.model.durations import format_duration, parse_duration
from multikueue.model.errors import ApiError, Problem
from multikueue.model.objects import Object
from multikueue.model.resources import NAMESPACE


class Order(NamedTuple):
    name: str
    spec: TokenSpec
    server: str | None


def order(name: str, role: Role, namespaces: list[str], expires: str, server: str | None) -> Order:
    if role is not Role.ADMIN and not namespaces:
        raise Problem(f"a {role} needs --namespace NAME, or --all-namespaces")
    if server and not server.startswith("https://"):
        raise Problem("--server must start with https://")
    lifetime = parse_duration(expires, "--expires")
    try:
        spec = TokenSpec(role=role, namespaces=tuple(namespaces), lifetime=lifetime)
    except ValueError as error:
        raise Problem(str(error)) from None
    return Order(check_name(name, "token"), spec, server)


async def create(hub: Hub, order: Order, file: Path | None, form: ManifestFormat) -> bool:
    async def kubeconfig() -> bytes:
        text = await _issue(hub, order)
        if form is ManifestFormat.YAML:
            return text
        return f"{json.dumps(yaml.safe_load(text), indent=2)}\n".encode()

    if file is None:
        sys.stdout.write((await kubeconfig()).decode())
    elif os.path.lexists(file):
        raise Problem(f"{file} exists, and may hold other credentials; remove it, or name another")
    else:
        with writing_private(file) as output:  # first, or a token could be made and lost
            output.write(await kubeconfig())
    return True


async def show(hub: Hub, output: Format) -> bool:
    tokens = await hub.client.items(TOKEN.path())
    if output is Format.JSON:
        terminal.show_json({"items": tokens})
    elif tokens:
        headings = terminal.headings("NAME", "ROLE", "CREATED", "EXPIRES", "NAMESPACES")
        terminal.show(Columns(wrap=True).lines([headings, *map(_cells, tokens)]))
    else:
        terminal.note("No tokens but the admin's own; `multikueue token create` makes one.")
    return True


async def revoke(hub: Hub, given: str, yes: bool) -> bool:
    name = check_name(name_in_token(given) or given, "token")  # never echo one that was pasted
    if name == ADMIN_TOKEN:
        await hub.client.request("DELETE", TOKEN.path(name=name), query={"dryRun": "All"})
        question = "Replace the admin's token? Only the hub's own folder will have the new one."
        await confirm(question, yes=yes)
    try:
        await hub.client.delete(TOKEN.path(name=name))
    except ApiError as error:
        if error.code != 404:
            raise
        raise Problem(f"no token is named {name}; `multikueue token list` shows them") from None
    news = "; each replica writes a new one to its admin.kubeconfig" if name == ADMIN_TOKEN else ""
    terminal.say(f"token/{name} revoked{news}")
    return True


async def _issue(hub: Hub, order: Order) -> bytes:
    """Its kubeconfig."""
    name, spec, cluster = order.name, order.spec, _cluster(hub, order.server)
    lifetime = format_duration(spec.lifetime)
    wanted = {"role": spec.role, "namespaces": spec.namespaces, "lifetime": lifetime}
    named = [each for each in spec.namespaces if each != EVERY_NAMESPACE]
    existing = {each["metadata"]["name"] for each in await hub.client.items(NAMESPACE.path())}
    try:
        made = await hub.client.create(TOKEN.path(), {"metadata": {"name": name}, "spec": wanted})
    except ApiError as error:
        if error.reason != "AlreadyExists":
            raise
        raise Problem(f"token {name} exists; revoke it first, or choose another name") from None
    terminal.note(f"token/{name} created; it expires at {made['status']['expiresAt']}")
    for missing in (each for each in named if each not in existing):
        terminal.note(f"warning: the hub has no namespace {missing} yet")
    return kubeconfig_text(name, cluster, made["status"]["token"], next(iter(named), None))


def _cluster(hub: Hub, server: str | None) -> Object:
    own = hub.client.kubeconfig.cluster
    if server is None and own.tls_server_name:
        return cluster_at(hub.client.server, own.ca) | {"tls-server-name": own.tls_server_name}
    return cluster_at(server or hub.client.server, own.ca)


def _cells(token: Object) -> list[Cell]:
    metadata, spec, at = token["metadata"], token["spec"], token["status"]["expiresAt"]
    expires: Cell = (f"{at} (expired)", "red") if has_expired(token, time.time()) else at
    created, namespaces = metadata["creationTimestamp"], ", ".join(spec["namespaces"])
    return [metadata["name"], spec["role"], created, expires, namespaces]
