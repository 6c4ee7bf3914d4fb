"""`multikueue`, with one more drill, in which a job really does run twice."""

from multikueue.cli.main import main
from multikueue.model.resources import JOB
from multikueue.sandbox.drills.fleet import VICTIM
from multikueue.sandbox.drills.run import DRILLS


async def sabotage(stage):
    """A running copy is deleted behind the hub's back."""
    name, _ = await stage.load.start_endless(VICTIM)
    await stage.fleet.workers[VICTIM].client.delete(JOB.path("drill", name))


if __name__ == "__main__":
    DRILLS["sabotage"] = sabotage
    main()
