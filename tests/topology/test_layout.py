"""A layout that has followed its nodes is the one that would be made from them afresh."""

from random import Random

import pytest

from multikueue.admission.nodes import read_node
from multikueue.admission.quota.layout import spot_of
from multikueue.admission.quota.queues import Flavor
from multikueue.admission.quota.terrain import Terrain
from multikueue.model.labels import HOSTNAME
from tests.topology.builders import BLOCK, GPU, POOL, RACK, node

FLAVOR = Flavor("gpu", {POOL: "gpu"})


def any_node(dice, name):
    labels = {
        BLOCK: dice.choice("ab"),
        RACK: dice.choice("xyz"),
        POOL: dice.choice(["gpu"] * 9 + [""]),
    }
    labels[HOSTNAME] = dice.choice([name] * 5 + ["n0"])
    if dice.random() < 0.1:
        del labels[RACK]
    taints = [{"key": "k", "effect": "NoSchedule"}] * (dice.random() < 0.3)
    made = node(name, dice.randrange(9), labels, ready=dice.random() < 0.9, taints=taints)
    if dice.random() < 0.1:
        del made["metadata"]["labels"][HOSTNAME]
    return read_node(made)._replace(is_cordoned=dice.random() < 0.1)


def view(terrain, levels):
    layout = terrain.layout(FLAVOR, levels)
    members = [sorted(each.name for each in nodes) for nodes in layout.members]
    free = [terrain.free(layout, GPU, idle=idle) for idle in (True, False)]
    tainted = layout.ends_in_hosts and layout.is_tainted
    places = layout.path_by_spot, layout.path_by_node
    return layout.paths, layout.children, members, layout.left_out, free, tainted, places


@pytest.mark.parametrize("levels", [(HOSTNAME,), (BLOCK, RACK), (BLOCK, RACK, HOSTNAME)], ids=len)
@pytest.mark.parametrize("seed", range(3))
def test_it_follows_any_changes(levels, seed):
    dice, terrain, nodes, charges = Random(seed), Terrain(), {}, []
    layout = terrain.layout(FLAVOR, levels)
    for _ in range(80):
        name = f"n{dice.randrange(10)}"
        nodes[name] = any_node(dice, name) if dice.random() < 0.7 else None
        terrain.put_node(name, nodes[name])
        other = any_node(dice, f"n{dice.randrange(10)}")
        spot = spot_of(FLAVOR.name, levels, layout.path_of(other))
        charges.append(dice.choice([("booked", spot), ("occupied", other.name)]))
        getattr(terrain, charges[-1][0]).charge({(charges[-1][1], GPU): 1})
        if dice.random() < 0.4:
            tab, place = charges.pop(dice.randrange(len(charges)))
            getattr(terrain, tab).charge({(place, GPU): 1}, -1)

        afresh = Terrain()
        for each in nodes.items():
            afresh.put_node(*each)
        for tab, place in charges:
            getattr(afresh, tab).charge({(place, GPU): 1})
        assert view(terrain, levels) == view(afresh, levels)
    assert terrain.layout(FLAVOR, levels) is layout
