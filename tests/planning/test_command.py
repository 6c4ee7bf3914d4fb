"""`multikueue simulate`, on the set-ups that are shipped and on broken ones."""

import shutil
from pathlib import Path

import pytest

from multikueue.cli.planning.inputs import EXAMPLE
from multikueue.model.resources import WORKLOAD_PRIORITY_CLASS
from multikueue.sandbox.manifests import CONFIGS
from multikueue.sim.planner.folders import read_setup
from tests.cli.command import Command, table

JOBS = "submit,duration,team,gpus,pods\n" + "0,1h,vision,8,2\n" * 6
CLASS = "apiVersion: kueue.x-k8s.io/v1beta2\nkind: WorkloadPriorityClass\nmetadata: {name: odd}\n"


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("jobs.csv").write_text(JOBS)
    shutil.copytree(EXAMPLE, "mine")
    command = Command(capsys, monkeypatch)
    command.flags = ("simulate",)
    return command


def edit(file, old, new):
    Path(file).write_text(Path(file).read_text().replace(old, new, 1))


async def test_a_change_is_shown_beside_the_set_up_and_drawn(cli):
    cloud = CONFIGS / "planning" / "cloud"
    out = await cli("--trace", "jobs.csv", "--change", cloud, "--startup", "0", "--plots", "p.svg")

    rows = table(out)
    assert ["example", "+", "cloud"] in rows
    assert ["Accelerators", "100", "116"] in rows
    assert ["Cost", "192", "240"] in rows
    assert ["All", "jobs", "10m", "/", "1.0h", "0s", "/", "0s"] in rows
    assert "Mean wait by team" in Path("p.svg").read_text()


def change(**files):
    Path("change").mkdir()
    for name, text in files.items():
        Path(f"change/{name}.yaml").write_text(text)
    return Path("change")


def test_a_change_replaces_only_what_it_names_wherever_the_set_up_has_that(cli):
    for folder in ("mine", "mine/east"):  # as `kubectl get` writes them
        Path(folder, "classes.yaml").write_text(f"{CLASS}value: 1")
    setup = read_setup(Path("mine"), change(teams=f"{CLASS}value: 2", settings="makeWayAfter: 1h"))

    for objects in (setup.hub, *(each.objects for each in setup.workers)):
        assert objects[WORKLOAD_PRIORITY_CLASS, ("", "odd")]["value"] == 2
    assert (setup.policy.make_way_after, setup.policy.make_way_for) == (3600, 16)
    assert setup.preferred == ("west", "south", "north", "east")


def test_a_change_can_turn_a_setting_off(cli):
    assert not read_setup(EXAMPLE, change(settings="capacity:")).policy.capacity
    assert read_setup(EXAMPLE, CONFIGS / "planning" / "no-preemption").policy.make_way_for is None


async def test_it_says_that_a_changes_load_is_not_used(cli):
    edit("mine/load.yaml", "14d", "1h")
    code, _, err = await cli.run("mine", "--change", change(load="span: 2h"))
    assert code == 0 and "change/load.yaml is used only as --trace" in err


async def test_it_says_how_much_of_the_cost_is_missing(cli):
    edit("mine/settings.yaml", "on-demand, price: 5", "on-demand")
    cloud = CONFIGS / "planning" / "cloud"
    _, _, err = await cli.run("mine", "--trace", "jobs.csv", "--change", cloud)
    assert err == "+ cloud: 16.7% of the accelerator-hours have no price.\n"


async def test_a_saved_load_replays_to_the_same_figures_under_every_dispatcher(cli):
    edit("mine/load.yaml", "14d", "4h")
    generated = await cli.json("mine", "--baselines", "--seeds", 3, "--save-trace", "saved.csv")
    replayed = await cli.json("mine", "--baselines", "--trace", "saved.csv")

    assert generated["candidates"] == replayed["candidates"]
    assert [each["mean"]["unfinished"] for each in replayed["candidates"]] == [0] * 5


async def test_the_sandboxs_manifests_are_a_set_up(cli):
    Path("day.yaml").write_text(
        "span: 1d\nload: 0.2\nusers: {vision: 2}\nsizes: [{gpus: 2, weight: 1}]"
    )
    [found] = (await cli.json(CONFIGS / "sandbox", "--trace", "day.yaml"))["candidates"]
    assert (found["mean"]["unfinished"], list(found["mean"]["byCluster"])) == (
        0,
        ["aks", "gke", "onprem"],
    )


async def test_jobs_that_no_longer_fit_are_reported_with_the_hubs_reason(cli):
    code, out, err = await cli.run("mine", "--trace", "jobs.csv", "--shrink", 4)
    assert code == 0 and ["Unfinished", "jobs", "6"] in table(out)
    assert "jobs.csv:2: no cluster can run it" in err and "needs 16" in err


async def test_it_says_when_your_jobs_are_replayed_on_the_examples_fleet(cli):
    assert "the example's fleet" in (await cli.run("--trace", "jobs.csv"))[2]
    assert (await cli.run("mine", "--trace", "jobs.csv"))[2] == ""


async def test_a_priority_may_be_a_pods_class(cli):
    edit("mine/teams.yaml", "kind: WorkloadPriorityClass", "kind: PriorityClass")
    Path("jobs.csv").write_text("submit,duration,team,gpus,priority\n0,1h,vision,1,normal\n")
    [found] = (await cli.json("mine", "--trace", "jobs.csv"))["candidates"]
    assert found["mean"]["wait"]["jobs"] == 1


async def test_a_managers_manifests_steer_it_as_they_would_the_hub(cli):
    head = "---\napiVersion: kueue.x-k8s.io/v1beta1\n"
    Path("mine/manager.yaml").write_text(
        f"{head}kind: MultiKueueConfig\nmetadata: {{name: few}}\nspec: {{clusters: [north]}}\n"
        f"{head}kind: AdmissionCheck\nmetadata: {{name: few}}\nspec:\n"
        "  controllerName: kueue.x-k8s.io/multikueue\n"
        "  parameters: {apiGroup: kueue.x-k8s.io, kind: MultiKueueConfig, name: few}\n"
        f"{head}kind: ClusterQueue\nmetadata: {{name: vision}}\nspec:\n"
        "  cohort: lab\n  namespaceSelector: {}\n  admissionChecks: [few]\n  resourceGroups:\n"
        "  - coveredResources: [nvidia.com/gpu]\n"
        "    flavors: [{name: h100, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]\n"
    )
    both = "--dispatcher", "hub", "--dispatcher", "all-at-once"
    found = await cli.json("mine", "--trace", "jobs.csv", *both)
    used = {"east": 0, "north": 1, "south": 0, "west": 0}
    assert [each["mean"]["byCluster"] for each in found["candidates"]] == [used, used]


@pytest.mark.parametrize(
    ("file", "old", "new", "complaint"),
    [
        ("jobs.csv", "vision", "vison", "jobs.csv:2: mine has no LocalQueue vison/default; it has"),
        ("jobs.csv", "1h", "3600000000", "jobs.csv:2: it ends over ten years into the trace"),
        ("mine/hub.yaml", "nominalQuota", "nominal", "mine/hub.yaml:9: spec.resourceGroups[0]"),
        ("mine/hub.yaml", "kind: ClusterQueue", "kind: ClusterQeue", "the nearest is ClusterQueue"),
        ("mine/settings.yaml", "makeWayAfter", "makeWayAftr", "nearest setting is makeWayAfter"),
        (
            "mine/settings.yaml",
            "west:",
            "wset:",
            "mine names the worker wset, and has no subfolder",
        ),
        ("mine/east/queues.yaml", "kind: ClusterQueue", "kind: Secret", "mine/east has no Cluster"),
    ],
)
async def test_a_mistake_in_a_file_is_named(cli, file, old, new, complaint):
    edit(file, old, new)
    assert complaint in await cli.fails("mine", "--trace", "jobs.csv")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("absent", "cannot read the folder absent"),
        ("NODES.CSV", "cannot read NODES.CSV"),
        ("nodes.csv --change mine", "--change needs a folder of manifests"),
        ("--trace absent.csv", "cannot read absent.csv"),
        ("--trace jobs.csv --seeds 2", "--seeds is for a generated load"),
        ("--trace jobs.csv --save-trace jobs.csv", "would overwrite the trace"),
        ("--seeds 9-1", "'9-1' is not a seed"),
        ("--dispatcher best", "no dispatcher is named 'best'"),
        ("--checkpoint 0", "more than zero, or `never`"),
        ("--startup 999999d", "--startup must be at most 365d"),
        ("--plots p.gif", "must end in .png"),
        ("--shrink nan", "--shrink must be from"),
    ],
)
async def test_a_bad_option_is_refused_before_anything_is_replayed(cli, arguments, complaint):
    assert complaint in await cli.fails(*arguments.split())
    assert Path("jobs.csv").read_text() == JOBS
