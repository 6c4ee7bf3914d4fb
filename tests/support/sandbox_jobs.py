"""Jobs for simulated nodes."""

from multikueue.model import labels
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.model.objects import key_of
from multikueue.model.resources import JOB
from multikueue.sandbox.nodes.script import EXIT_CODE, RUN_SECONDS
from tests.support.names import unique
from tests.support.waiting import until


def simulated_job(namespace="default", *, seconds=0, exit_code=0, gpus=0, accelerators=None):
    """It has no queue label, so the hub puts it in its namespace's `default` LocalQueue."""
    container = {"name": "main", "image": "trainer"}
    if gpus:
        container["resources"] = {"limits": {"nvidia.com/gpu": gpus}}
    meta = {"namespace": namespace, "name": unique("job")}
    if accelerators:
        meta["annotations"] = {labels.ACCELERATORS: accelerators}
    template = {
        "metadata": {"annotations": {RUN_SECONDS: str(seconds), EXIT_CODE: str(exit_code)}},
        "spec": {"restartPolicy": "Never", "containers": [container]},
    }
    spec = {"backoffLimit": 0, "template": template}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": meta, "spec": spec}


async def submit(client, job):
    return await client.create(JOB.path(key_of(job)[0]), job)


async def result_of(client, job):
    async def result():
        return BATCH_JOB.result(await client.get(JOB.path(*key_of(job))))

    return await until(result)
