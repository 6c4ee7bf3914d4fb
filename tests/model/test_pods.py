import pytest

from multikueue.model.errors import FieldError
from multikueue.model.pods.pod_sets import read_pod_set
from tests.model.junk import JUNK, spoiled

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def container(requests=None, limits=None, **more):
    return {"name": "c", "resources": {"requests": requests, "limits": limits}} | more


def template(*containers, **spec):
    return {"spec": {"containers": list(containers) or [container()]} | spec}


def read(pod, **options):
    return read_pod_set(pod, "spec.template", **options)


def requests(pod, **options):
    return dict(read(pod, **options).requests)


def limit_range(kind="Container", **item):
    return {"spec": {"limits": [{"type": kind} | item]}}


def affinity(*terms):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}


def term(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


def test_containers_add_up_and_a_limit_stands_in_for_a_missing_request():
    pod = template(container({"cpu": "1"}, {"cpu": "4", "gpu": 2}), container({"cpu": "500m"}))
    assert requests(pod) == {"cpu": 1500, "gpu": 2}


def test_each_figure_is_rounded_to_thousandths_and_their_sum_to_an_amount():
    half = container({"cpu": "500u", "memory": "500m"})
    assert requests(template(half, half)) == {"cpu": 2, "memory": 1}


def test_an_init_container_counts_with_only_the_sidecars_before_it():
    init = [
        container({"cpu": 1, "memory": 1}, restartPolicy="Always"),
        container({"cpu": 10, "memory": 1}),
        container({"cpu": 2, "memory": 2}, restartPolicy="Always"),
    ]
    pod = template(container({"cpu": 4, "memory": 4}), initContainers=init)
    assert requests(pod) == {"cpu": 11_000, "memory": 7}


def test_pod_level_requests_replace_cpu_and_memory_but_not_devices():
    whole = {"requests": {"cpu": 8, "gpu": 9}, "limits": {"memory": 64}}
    pod = template(container({"cpu": 1, "memory": 1, "gpu": 1}), resources=whole)
    assert requests(pod) == {"cpu": 8000, "memory": 64, "gpu": 1}


def test_the_runtime_class_adds_its_overhead_unless_the_pod_has_its_own():
    overheads = {"kata": {"cpu": "250m"}}
    pod = template(container({"cpu": 1}), runtimeClassName="kata")
    assert requests(pod, overheads=overheads) == {"cpu": 1250}
    pod["spec"]["overhead"] = {"cpu": "100m"}
    assert requests(pod, overheads=overheads) == {"cpu": 1100}


def test_a_default_request_beats_an_explicit_limit_and_the_first_default_wins():
    ranges = [
        limit_range(defaultRequest={"cpu": 1}, default={"memory": 5}),
        limit_range(defaultRequest={"cpu": 2}, default={"memory": 6}),
    ]
    pod = template(container(limits={"cpu": 4}))
    assert requests(pod, limit_ranges=ranges) == {"cpu": 1000, "memory": 5}


@pytest.mark.parametrize(
    ("ranges", "complaint"),
    [
        ([limit_range(max={"cpu": 9}), limit_range(max={"cpu": 1})], "above the maximum"),
        ([limit_range(min={"cpu": 3}), limit_range(min={"cpu": 1})], "below the minimum"),
        ([limit_range("Pod", max={"cpu": 3})], "above the maximum"),
        ([limit_range(default={"cpu": 1})], "above its limit"),
    ],
)
def test_a_pod_that_the_namespace_would_refuse_is_unschedulable(ranges, complaint):
    pod = template(container({"cpu": 2}), container({"cpu": 2}))
    assert read(pod).unschedulable is None
    assert complaint in read(pod, limit_ranges=ranges).unschedulable


def test_templates_that_differ_only_in_what_admission_ignores_are_one_pod_set():
    spot, gpu = {"key": "spot", "operator": "Exists"}, {"key": "gpu", "value": "x"}
    first = template(container({"cpu": "1"}, image="a"), tolerations=[spot, gpu])
    respelled = [gpu | {"operator": "Equal", "effect": ""}, spot | {"tolerationSeconds": 5}]
    second = template(container({"cpu": "1000m"}, image="b"), tolerations=respelled)
    assert len({read(first), read(second)}) == 1


@pytest.mark.parametrize(
    ("spec", "accepted"),
    [
        ({"nodeSelector": {"gpu": "a100"}}, True),
        ({"nodeSelector": {"gpu": "h100"}}, False),
        ({"nodeSelector": {"zone": "b"}}, True),
        ({"affinity": affinity(term("gpu", "NotIn", "a100"))}, False),
        ({"affinity": affinity(term("gpu", "In", "h100"), term("gpu", "Exists"))}, True),
        ({"affinity": affinity(term("gpu", "In", "h100"), term("zone", "In", "b"))}, True),
        ({"affinity": affinity(term("gpu", "In", "h100"), {"matchFields": [{}]})}, True),
        ({"affinity": affinity(term("gpu", "Exists")), "nodeSelector": {"gpu": "l4"}}, False),
    ],
)
def test_only_the_labels_that_a_flavor_has_can_rule_it_out(spec, accepted):
    assert read(template(**spec)).accepts_nodes({"gpu": "a100"}) is accepted


@pytest.mark.parametrize(
    ("pod", "field"),
    [
        (None, ""),
        ({}, ".spec"),
        ({"spec": {"containers": []}}, ".spec.containers"),
        (template(container(), "x"), ".spec.containers[1]"),
        (template(container({"cpu": "lots"})), ".spec.containers[0].resources.requests[cpu]"),
        (template(container(None, {"cpu": -1})), ".spec.containers[0].resources.limits[cpu]"),
        (template(container({"pods": 1})), ".spec.containers[0].resources.requests[pods]"),
        (template(container({"a b": 1})), ".spec.containers[0].resources.requests"),
        (template(nodeSelector={"spot": True}), ".spec.nodeSelector[spot]"),
        (template(tolerations=[{"operator": "Near"}]), ".spec.tolerations[0].operator"),
        (
            template(affinity=affinity(term("size", "Gt", "big"))),
            f".spec.affinity.nodeAffinity.{REQUIRED}.nodeSelectorTerms[0].matchExpressions[0]",
        ),
    ],
)
def test_a_template_that_cannot_be_read_is_refused_with_the_path(pod, field):
    with pytest.raises(FieldError) as caught:
        read(pod)
    assert caught.value.field == f"spec.template{field}"


@pytest.mark.parametrize("junk", JUNK, ids=repr)
def test_junk_in_any_field_is_read_or_refused_with_a_path(junk):
    whole = template(
        container({"cpu": 1}, {"cpu": 2}),
        initContainers=[container({"cpu": 1}, restartPolicy="Always")],
        resources={"requests": {"cpu": 3}},
        overhead={"cpu": 1},
        runtimeClassName="kata",
        nodeSelector={"a": "b"},
        affinity=affinity(term("a", "Gt", "1")),
        tolerations=[{"key": "a", "operator": "Equal", "value": "b", "effect": "NoSchedule"}],
    )
    refusals = []
    for pod in spoiled(whole, junk):
        try:
            hash(read(pod))
        except FieldError as error:
            refusals.append(error.field)
    assert refusals
    assert all(field.startswith("spec.template.spec") for field in refusals)
