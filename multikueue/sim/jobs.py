"""Random Jobs, as the hub's API or a worker's would store them."""

from multikueue.model import labels
from multikueue.model.objects import Object
from multikueue.model.resources import JOB
from multikueue.sim.fleets import GPU, MODELS, NAMESPACE, PRIORITIES, Fleet
from multikueue.sim.timeline import Dice
from multikueue.sim.worker.pods import BAD_IMAGE, FAILURE_RATE, RUN_SECONDS


def random_job(dice: Dice, name: str, queue: str) -> Object:
    """Some never end, so that a settled fleet is not always an empty one."""
    pods, marks = dice.choice((1, 1, 1, 2, 3)), {labels.QUEUE_NAME: queue}
    if dice.chance(0.6):
        marks[labels.PRIORITY_CLASS] = dice.choice(list(PRIORITIES))
    script = {
        RUN_SECONDS: f"{dice.seconds(0.1, 60):.2f}",
        FAILURE_RATE: str(dice.choice((0, 0, 0, 0.5))),
    }
    limits = {GPU: str(dice.choice((1, 1, 2, 2, 4)))}
    template = {
        "metadata": {"annotations": script if dice.chance(0.8) else {}},
        "spec": {"containers": [{"name": "main", "resources": {"limits": limits}}]},
    }
    return {
        **JOB.type_meta,
        "metadata": {"namespace": NAMESPACE, "name": name, "labels": marks, "annotations": {}},
        "spec": {
            "parallelism": pods,
            "completions": pods + dice.chance(0.2),
            "backoffLimit": dice.randint(0, 2),
            "suspend": True,
            "template": template,
        },
        "status": {},
    }


def random_hub_job(dice: Dice, name: str, fleet: Fleet) -> Object:
    job = random_job(dice, name, dice.choice(fleet.queues))
    spec, notes = job["spec"], job["metadata"]["annotations"]
    spec["suspend"] = False
    if dice.chance(0.15):
        spec["ttlSecondsAfterFinished"] = dice.choice((0, 10))
    if dice.chance(0.1):
        volume = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
        spec["template"]["spec"]["volumes"] = [volume]
    if dice.chance(0.05):
        job["metadata"]["labels"][labels.MAX_EXEC_TIME] = "20"
    if dice.chance(0.15):
        notes[labels.ACCELERATORS] = dice.choice(MODELS)
    if dice.chance(0.1):
        notes[labels.CLUSTERS] = dice.choice(fleet.workers).name
    if spec["parallelism"] > 1 and dice.chance(0.3):
        notes[labels.MIN_PARALLELISM] = "1"
    if dice.chance(0.15):
        notes[labels.ON_CLUSTER_LOST] = "Move"
    if dice.chance(0.3):
        notes |= {labels.NODE_LIFETIME: "40", labels.RECYCLE_LEAD_TIME: "20s"}
    if dice.chance(0.04):
        spec["template"]["metadata"]["annotations"][BAD_IMAGE] = "true"
    return job
