import asyncio

import kubernetes
import pytest
from kubernetes import client as k8s

from tests.api.builders import KUEUE


@pytest.fixture
def api(lone_hub):
    with kubernetes.config.new_client_from_config(str(lone_hub.kubeconfig)) as api:
        yield api


def typed_job():
    resources = k8s.V1ResourceRequirements(limits={"cpu": "1"})
    container = k8s.V1Container(name="main", image="trainer", resources=resources)
    pod = k8s.V1PodSpec(restart_policy="Never", containers=[container])
    spec = k8s.V1JobSpec(template=k8s.V1PodTemplateSpec(spec=pod))
    return k8s.V1Job(metadata=k8s.V1ObjectMeta(generate_name="train-"), spec=spec)


async def test_the_official_client_creates_watches_changes_and_deletes_a_job(api, ns):
    def work():
        batch, watch = k8s.BatchV1Api(api), kubernetes.watch.Watch()
        name = batch.create_namespaced_job(ns, typed_job()).metadata.name
        events = watch.stream(batch.list_namespaced_job, ns, timeout_seconds=90)
        first = next(events)
        assert (first["type"], first["object"].metadata.name) == ("ADDED", name)

        batch.patch_namespaced_job(name, ns, {"spec": {"suspend": True}})
        assert next(e for e in events if e["object"].spec.suspend)["type"] == "MODIFIED"
        read = batch.read_namespaced_job_status(name, ns)
        read.metadata.labels, read.metadata.resource_version = {"team": "a"}, None
        assert batch.replace_namespaced_job(name, ns, read).metadata.labels == {"team": "a"}
        workloads = k8s.CustomObjectsApi(api).list_namespaced_custom_object(
            KUEUE, "v1beta2", ns, "workloads"
        )
        assert len(workloads["items"]) == 1
        core = k8s.CoreV1Api(api)
        assert {e.involved_object.name for e in core.list_namespaced_event(ns).items} == {name}

        batch.delete_namespaced_job(name, ns, propagation_policy="Background")
        assert next(e for e in events if e["type"] == "DELETED")["object"].metadata.name == name
        events.close()
        assert batch.list_namespaced_job(ns).items == []

    await asyncio.to_thread(work)


async def test_the_official_client_reads_discovery_into_its_models(api):
    def work():
        assert k8s.VersionApi(api).get_code().major == "1"
        assert k8s.CoreApi(api).get_api_versions().versions == ["v1"]
        assert KUEUE in [group.name for group in k8s.ApisApi(api).get_api_versions().groups]
        assert "jobs" in [r.name for r in k8s.BatchV1Api(api).get_api_resources().resources]
        assert "default" in [n.metadata.name for n in k8s.CoreV1Api(api).list_namespace().items]

    await asyncio.to_thread(work)
