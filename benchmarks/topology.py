"""How long it takes to place 512 pods, on ever more nodes.

The nodes are made up: 8 GPUs each, 16 to a rack and 16 racks to a block, with half of the GPUs
taken at random. The time is that of a whole nomination, from the flavor to the assignment.
In the last case it includes taking in a node that has moved to another rack.
"""

import argparse
import random
import time

from msgspec.structs import replace

from multikueue.admission.fitting.nomination import nominate
from multikueue.admission.nodes import read_node
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.terrain import Terrain
from multikueue.admission.workloads import shape_of
from multikueue.host.heap import keep_pauses_short
from multikueue.model.labels import HOSTNAME
from tests.admission.builders import World
from tests.topology import builders
from tests.topology.builders import BLOCK, GPU, NAMESPACE, RACK, pod_set

PODS = 512
SLICES = {"podSetSliceRequiredTopology": RACK, "podSetSliceSize": 16}
PAIR = {"required": BLOCK, "podSetGroupName": "pair"}
REQUESTS = {
    "required block": [pod_set(PODS, 1, required=BLOCK)],
    "preferred rack": [pod_set(PODS, 2, preferred=RACK)],
    "unconstrained": [pod_set(PODS, 1, unconstrained=True)],
    "slices of 16 to a rack": [pod_set(PODS, 1, required=BLOCK, **SLICES)],
    "with a leader": [pod_set(1, 4, "leader", **PAIR), pod_set(PODS, 1, **PAIR)],
}


def node(name, number):
    return read_node(builders.node(name, 8, {BLOCK: f"b{number // 256}", RACK: f"r{number // 16}"}))


def build(nodes):
    """The GPUs that are taken on each node are a workload of their own."""
    dice, terrain = random.Random(nodes), Terrain()
    objects = builders.topology(levels=(BLOCK, RACK, HOSTNAME)), builders.flavor()
    graph = World(*objects, builders.queue(gpus=10**6), terrain=terrain).graph
    for number in range(nodes):
        terrain.put_node(name := f"node-{number}", node(name, number))
        if gpus := dice.randint(0, 8):
            holder = Holder(name, "main", (NAMESPACE, "main"), {("gpu", GPU): gpus})
            graph.hold(replace(holder, footprint={(name, GPU): gpus, (name, "pods"): 1}))
    return graph


def measure(graph, pod_sets, repeats, *, after_a_change=False):
    """The least CPU time, in seconds."""
    shape, times = shape_of(builders.workload("train", *pod_sets)), []
    for repeat in range(repeats):
        moved = node("mover", repeat * 16)
        began = time.process_time()
        if after_a_change:
            graph.terrain.put_node("mover", moved)
        assignment = nominate(graph, shape).assignment
        times.append(time.process_time() - began)
        assert assignment.fits
        assert sum(pods for _, pods in assignment.pod_sets[-1].site.pods) == PODS
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=int, nargs="*", default=[1250, 2500, 5000, 10000, 20000])
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    keep_pauses_short()
    graphs = [build(nodes) for nodes in options.nodes]
    cases = [(name, pod_sets, False) for name, pod_sets in REQUESTS.items()]
    cases.append(("required block, after a node changed", REQUESTS["required block"], True))
    growth = options.nodes[-1] / options.nodes[0]
    print(f"{'CPU in ms, by nodes':<38}", *(f"{n:>7}" for n in options.nodes), f"{growth:>6.1f}x")
    for name, pod_sets, changed in cases:
        times = [
            measure(each, pod_sets, options.repeats, after_a_change=changed) for each in graphs
        ]
        cells = (f"{seconds * 1000:>7.1f}" for seconds in times)
        print(f"{name:<38}", *cells, f"{times[-1] / times[0]:>6.1f}x", flush=True)


if __name__ == "__main__":
    main()
