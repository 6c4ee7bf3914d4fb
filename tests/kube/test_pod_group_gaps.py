"""A pod group's copy after a gap in the watch of a real API server."""

import pytest

from multikueue.dispatch.actions import Inspect
from multikueue.dispatch.jobs.job import Run
from multikueue.hub.workers.pod_group_calls import find
from multikueue.hub.workers.pod_group_copies import Gatherer
from multikueue.kube.informer import Informer
from multikueue.model import labels
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.resources import POD
from tests.support.names import new_namespace


class Group:
    """Of three pods. Only lists tell of it, as after a watch has expired."""

    def __init__(self, client, namespace):
        self.client, self.namespace, self.shown = client, namespace, []
        gatherer = Gatherer(lambda _, copy: self.shown.append(copy))
        self.relist = Informer(
            client, POD, gatherer.pod_changed, namespace=namespace, reached=gatherer.reached
        ).relist

    async def create(self):
        marks = {labels.JOB_NAME: "group", labels.POD_GROUP: "copy", labels.ORIGIN_UID: "job"}
        for name in "abc":
            metadata = {"name": name, "labels": marks, "annotations": {labels.POD_GROUP_SIZE: "3"}}
            spec = {"containers": [{"name": "main", "image": "none"}]}
            await self.client.create(POD.path(self.namespace), {"metadata": metadata, "spec": spec})

    async def find(self):
        request = Inspect("worker", (self.namespace, "group"), POD_GROUP, "copy", "")
        return await find(self.client, request)


@pytest.fixture
async def group(client):
    namespace = await new_namespace(client)
    account = {"metadata": {"name": "default"}}
    await client.create(f"/api/v1/namespaces/{namespace}/serviceaccounts", account)
    return Group(client, namespace)


async def test_a_group_that_was_made_in_a_gap_never_seems_to_lack_a_pod(group, monkeypatch):
    monkeypatch.setattr("multikueue.kube.client.PAGE_SIZE", 2)
    await group.relist()
    await group.create()
    await group.relist()
    assert [copy["status"]["missing"] for copy in group.shown] == [0]


async def test_a_pod_that_was_deleted_in_a_gap_outdates_the_last_reply(group, maps):
    await group.create()
    await group.relist()
    for number in range(10):  # a list's version counts the writes of every kind
        await maps.create(f"other-{number}")
    (run := Run("worker")).see(await group.find())

    await group.client.delete(POD.path(group.namespace, "b"))
    await group.relist()
    run.see(group.shown[-1])
    assert run.copy["status"]["missing"] == 1
