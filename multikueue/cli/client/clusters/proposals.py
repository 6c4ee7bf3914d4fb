"""`multikueue cluster bootstrap` and `import`"""

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import Hub
from multikueue.cli.client.fleet.capacity import cluster_in, read_top
from multikueue.cli.client.manifest_output import show_manifests
from multikueue.cli.client.reports import read_report
from multikueue.cli.formats import ManifestFormat
from multikueue.dispatch.onboarding.reports import Proposal


async def read_bootstrap(hub: Hub, name: str) -> Proposal:
    return await read_report(hub, "bootstrap", Proposal, cluster=name)


async def bootstrap(hub: Hub, name: str, output: ManifestFormat) -> bool:
    cluster_in(await read_top(hub), name)
    _propose(await read_bootstrap(hub, name), f"{name} has all that the hub names.", output)
    return True


async def import_queues(hub: Hub, everything: bool, output: ManifestFormat) -> bool:
    proposal = await read_report(hub, "import", Proposal, all=str(everything))
    _propose(proposal, "The hub lacks none of its workers' queues.", output)
    return True


def _propose(proposal: Proposal, if_empty: str, output: ManifestFormat) -> None:
    for note in proposal.notes if proposal.objects else [if_empty]:
        terminal.note(note)
    show_manifests(proposal.objects, output)
