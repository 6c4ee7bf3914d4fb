"""What `cluster check` makes of a real server's list of rules."""

import pytest

from multikueue.host.kubeconfigs import write_kubeconfig
from multikueue.hub.workers.permissions import Need, denials
from multikueue.kube.access.kubeconfig import from_file
from multikueue.kube.client import KubeClient
from multikueue.model.access.worker_role import CLUSTER_RULES, NAMESPACE_RULES, Rule, grants
from multikueue.model.resources import JOB, NAMESPACE, POD, SERVICE_ACCOUNT
from multikueue.sandbox.manifests import create_missing
from tests.support.names import new_namespace
from tests.support.waiting import until


class Counting(KubeClient):
    requests = 0

    async def create(self, path, obj, query=None):
        self.requests += 1
        return await super().create(path, obj, query)


async def test_only_the_rights_that_a_worker_does_not_list_are_asked_for(
    bare_plane, client, tmp_path
):
    home = await new_namespace(client)
    await client.create(SERVICE_ACCOUNT.path(home), SERVICE_ACCOUNT.manifest("hub"))
    issued = await client.create(SERVICE_ACCOUNT.path(home, "hub", "token"), {"spec": {}})
    await create_missing(client, grants(home, [home], f"system:serviceaccount:{home}:hub"))
    where = {"name": "gke", "server": client.server, "ca": bare_plane.authority.pem}
    write_kubeconfig(tmp_path / "hub", **where, token=issued["status"]["token"])
    places = (CLUSTER_RULES, ""), (NAMESPACE_RULES, home)
    granted = [Need(rule, at, v) for rules, at in places for rule in rules for v in rule.verbs]
    withheld = {
        Need(Rule(JOB, ()), "", "create"): "create jobs.batch in all namespaces",
        Need(Rule(POD, (), "exec"), home, "get"): f"get pods/exec in namespace {home}",
        Need(Rule(NAMESPACE, (), name="default"), "", "get"): "get namespaces/default",
    }

    async with Counting(from_file(tmp_path / "hub")) as hub:

        async def is_bound():
            return await denials(hub, granted) == []

        await until(is_bound)
        hub.requests = 0
        found = await denials(hub, [*granted, *withheld])
    assert found == [f"the hub cannot {each}" for each in withheld.values()]
    assert hub.requests == len(places) + len(withheld)


@pytest.mark.parametrize(
    ("change", "is_granted"),
    [
        ({}, True),
        ({"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"]}, True),
        ({"verbs": ["list"]}, False),
        ({"apiGroups": ["batch"]}, False),
        ({"resources": ["pods"]}, False),
        ({"resourceNames": ["*"]}, False),  # which is a name like any other
    ],
)
def test_a_listed_rule_grants_only_what_it_names(change, is_granted):
    listed = {"verbs": ["get"], "apiGroups": [""], "resources": ["pods/log"]} | change
    assert Need(Rule(POD, (), "log"), "team", "get").is_granted_by(listed) is is_granted
