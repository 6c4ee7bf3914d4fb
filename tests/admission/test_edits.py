"""A graph follows each edit by itself, and must end as one that was given only the result."""

from random import Random

from multikueue.admission.quota.catalog import Catalog
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.terrain import Terrain
from multikueue.admission.quota.tree import Account, Node
from multikueue.admission.status import status_of, take_changed
from multikueue.model.objects import key_of
from tests.admission.builders import (
    NAMESPACE,
    RESOURCES,
    World,
    cohort,
    flavor,
    group,
    local_queue,
    manifest,
    queue,
)
from tests.support.counting import calls_of

COHORTS, QUEUES = ["c0", "c1", "c2", "c3"], ["q0", "q1", "q2", "q3", "q4"]
PAIRS = [(name, "gpu") for name in ("a100", "h100", "racked")]
RACKS = manifest("Topology", "racks", {"levels": [{"nodeLabel": "rack"}]})


def random_object(dice):
    def quota():
        return dice.randint(0, 6), *(dice.choice([None, dice.randint(0, 6)]) for _ in range(2))

    groups = [group(**{name: quota() for name, _ in dice.sample(PAIRS, 2)})]
    parent, name = dice.choice([None, *COHORTS]), dice.choice(QUEUES)
    stop = dice.choice(["None", "None", "Hold"])
    choices = {
        10: queue(name, groups, parent, stopPolicy=stop)[0],
        3: cohort(dice.choice(COHORTS), groups, parent),
        2: local_queue(name, dice.choice(QUEUES)),
        1: RACKS,
    }
    return dice.choices(list(choices.values()), list(choices))[0]


def world_with(objects=()):
    racked = flavor("racked", nodeLabels={"pool": "a"}, topologyName="racks")
    return World(racked, *objects, fair_sharing=True, terrain=Terrain())


def state_of(graph):
    def books(account):
        return account.subtree, account.used, account.available(), account.potential()

    nodes = [
        *graph.cohorts.values(),
        *(q for q in graph.queues.values() if q.declared or q.holders),
    ]
    places = {
        node.name: (
            [each.name for each in node.path()],
            {each.name for each in node.children},
            {each.name for each in node.borrowers},
            (node.height, node.share(), getattr(node, "inactive", None)),
            [books(node.account(pair)) for pair in PAIRS],
        )
        for node in nodes
    }
    spare = {pair: amount for pair, amount in graph.spare.items() if amount}
    return places, spare, {root.name for root in graph.roots_on_terrain}


def test_edits_leave_the_trees_and_the_statuses_as_if_made_afresh():
    for seed in range(12):
        dice, world, objects, shown = Random(seed), world_with(), {}, {}
        for _ in range(40):
            for _ in range(dice.choice([1, 1, 3])):
                obj, step, job = random_object(dice), dice.random(), dice.randrange(6)
                subject, name = (RESOURCES[obj["kind"]], key_of(obj)), dice.choice(QUEUES)
                if step < 0.55:
                    objects[subject] = obj
                    world.apply(obj)
                elif step < 0.7:
                    objects.pop(subject, None)
                    world.delete(obj)
                elif step < 0.95:
                    usage = {dice.choice(PAIRS): dice.randint(1, 9)}
                    world.graph.hold(Holder(job, name, (NAMESPACE, name), usage))
                else:
                    world.finish(job)
            afresh = world_with(objects.values())
            for holder in world.graph.holders.values():
                afresh.graph.hold(holder)
            assert state_of(world.graph) == state_of(afresh.graph), seed
            for subject in objects.keys() & take_changed(world.backlog):
                shown[subject] = status_of(world.backlog, subject[0], objects[subject], 0)
            for subject, obj in objects.items():
                if obj is not RACKS:
                    assert shown[subject] == status_of(afresh.backlog, subject[0], obj, 0), seed


def test_an_edit_of_a_cohort_visits_only_what_is_under_it(monkeypatch):
    cohorts = (cohort(f"c{n}", 1, "root") for n in range(20))
    world = World(*cohorts, *(queue(f"q{n}", 1, f"c{n % 20}") for n in range(100)))
    world.settle()
    attached = calls_of(monkeypatch, Node, "attach")
    world.apply(cohort("c0", 5, "root"))
    assert world.graph.queues["q1"].account(PAIRS[0]).available() == 124
    assert len(attached) == 6


def test_a_new_queue_costs_no_visit_to_the_others_of_its_cohort(monkeypatch):
    world, visits = World(*(queue(f"q{n}", 1, "all") for n in range(100))), []
    take_changed(world.backlog)

    def counted(method):
        return lambda *args: visits.append(method) or method(*args)

    monkeypatch.setattr(Account, "grow", counted(Account.grow))
    monkeypatch.setattr(Catalog, "why_inactive", counted(Catalog.why_inactive))
    world.apply(queue("new", 1, "all"))
    assert len(take_changed(world.backlog)) == 2 and len(visits) == 3
    assert world.graph.queues["q0"].account(PAIRS[0]).available() == 101
