"""`cluster check`: asks a worker, with the hub's own credentials, for all that the hub needs."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from multikueue.dispatch.onboarding.reports import Check, Finding
from multikueue.dispatch.workers.mirror import MIRRORED
from multikueue.hub.workers.link import WorkerLink
from multikueue.hub.workers.permissions import Need, denials
from multikueue.kube.client import KubeClient
from multikueue.kube.discovery import unserved
from multikueue.model.access.worker_role import CLUSTER_RULES, namespace_rules
from multikueue.model.conditions import conditions_of
from multikueue.model.errors import ApiError, Problem
from multikueue.model.objects import dig
from multikueue.model.resources import CLUSTER_QUEUE, KUEUE_GROUP, Resource

_CHECK_SECONDS = 20  # within the time that a client waits
_COST = 0.25  # beside a link, since it takes only a few handshakes and one list
_WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
_INSTALL = "install Kueue v0.19 there, or run `multikueue agent --install-crds`"


async def check_access(link: WorkerLink, kinds: Iterable[Resource]) -> Check:
    """On a connection of its own, since the link may be down for just what this looks for."""
    user, findings = None, []
    add_again = f"run `multikueue cluster add {link.name} --context CONTEXT` as its administrator"
    await link.turnstile.enter(_COST)
    try:
        async with asyncio.timeout(_CHECK_SECONDS), KubeClient(link.new_kubeconfig()) as client:
            # Kubernetes has it from 1.28, and the next call also gets a 401.
            with suppress(ApiError):
                user = dig(await client.create(_WHO_AM_I, {}), "status", "userInfo", "username")
            denied = await denials(client, _needs(link, kinds))
            findings += [Finding("Permission", fault, add_again) for fault in denied]
            findings += await _missing_parts(client)
    except (Problem, TimeoutError) as error:
        fault, fix = str(error) or "no answer in time", "mend its kubeconfig or the network"
        if isinstance(error, ApiError) and error.code == 401:
            fault, fix = "it refuses the hub's credentials", "renew its kubeconfig"
        findings.append(Finding("Connection", fault, f"{fix}, or {add_again}"))
    namespaces = None if link.namespaces is None else tuple(sorted(link.namespaces))
    return Check(link.name, user, namespaces, tuple(findings))


def _needs(link: WorkerLink, kinds: Iterable[Resource]) -> list[Need]:
    places = [(rule, "") for rule in CLUSTER_RULES]
    rules = namespace_rules(secrets=link.checks_secrets, kinds=kinds)
    places += [(rule, name) for name in sorted(link.namespaces or [""]) for rule in rules]
    return [Need(rule, namespace, verb) for rule, namespace in places for verb in rule.verbs]


async def _missing_parts(client: KubeClient) -> list[Finding]:
    missing = await unserved(client, [each for each in MIRRORED if each.group == KUEUE_GROUP])
    findings = [
        Finding("CRD", f"it does not serve {r.name} {r.version}", _INSTALL) for r in missing
    ]
    with suppress(ApiError):  # which is one of the other findings
        queues = await client.items(CLUSTER_QUEUE.path())
        if queues and not any(map(conditions_of, queues)):
            fault = "no ClusterQueue has a status, so nothing seems to admit jobs there"
            findings.append(Finding("Queue", fault, _INSTALL))
    return findings
