"""`multikueue migrate setup`"""

from collections.abc import Iterable

from multikueue.cli.client import terminal
from multikueue.cli.client.manifest_output import show_manifests
from multikueue.cli.formats import ManifestFormat
from multikueue.cli.migrate.sides import Side
from multikueue.dispatch.onboarding.from_manager import SETUP, Setup, lacking
from multikueue.model.objects import key_of
from multikueue.model.resources import MULTIKUEUE_CLUSTER, Resource


async def show_lacking(output: ManifestFormat, hub: Side, manager: Side) -> bool:
    proposal = lacking(await _read(manager, SETUP), await _read(hub, (*SETUP, MULTIKUEUE_CLUSTER)))
    for note in proposal.notes:
        terminal.note(note)
    if not proposal.objects:
        terminal.note("The hub lacks nothing of the manager's set-up.")
    show_manifests(proposal.objects, output)
    return True


async def _read(side: Side, resources: Iterable[Resource]) -> Setup:
    return {
        resource: {key_of(each): each for each in await side.client.items(resource.path())}
        for resource in resources
    }
