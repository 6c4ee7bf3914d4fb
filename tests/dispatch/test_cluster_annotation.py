"""The YAML in a MultiKueueCluster's annotation is read as any file is."""

import pytest

from multikueue.dispatch.dispatcher import Dispatcher
from multikueue.dispatch.policy import Mode, Policy, settings_of
from multikueue.model import labels
from multikueue.model.errors import FieldError
from multikueue.model.resources import MULTIKUEUE_CLUSTER

DOUBLING = "".join(f"      a{n + 1}: &a{n + 1} {{a: *a{n}, b: *a{n}}}\n" for n in range(60))
PATCH = "flavors:\n  f:\n    podTemplatePatch:\n"


def cluster(text):
    notes = {labels.CLUSTER_SETTINGS: text}
    return {"metadata": {"name": "gke", "generation": 1, "annotations": notes}}


def test_numbers_dates_and_empty_documents_mean_what_they_do_to_kubectl():
    marks = "      metadata: {annotations: {since: 2027-01-02, at: 1:30}}\n"
    settings = settings_of(cluster(f"---\nprice: 1e-3\n{PATCH}{marks}---\n"))
    notes = settings.flavors["f"].pod_template_patch["metadata"]["annotations"]
    assert (settings.price, notes) == (0.001, {"since": "2027-01-02", "at": "1:30"})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{PATCH}      a0: &a0 {{}}\n{DOUBLING}", "aliases expand to more than 1 MiB"),
        ("[" * 500, "line 1: it is nested more than 200 deep"),
        ("queueNames:\n  a: b\n  a: c\n", "line 3: a is also on line 2"),
        ("price: 1\n---\nprice: 2\n", "must be one map of settings"),
    ],
    ids=["aliases", "nesting", "repeat", "two"],
)
def test_what_is_ambiguous_or_endless_is_refused(text, words):
    with pytest.raises(FieldError, match=words):
        settings_of(cluster(text))


def test_stored_settings_that_cannot_be_read_close_the_worker_until_they_are_mended():
    hub = Dispatcher("hub", Policy(), now=lambda: 0.0, emit=lambda _: None, preferred=())
    for text, is_bad in (("price: 1\nprice: 2", True), ("price: 2", False)):
        hub.configure(MULTIKUEUE_CLUSTER, ("", "gke"), cluster(text))
        [active] = hub.setup.status_of(MULTIKUEUE_CLUSTER, cluster(text))["conditions"]
        assert (active["reason"] == "BadSettings") == is_bad
        assert (hub.world.federation.workers["gke"].mode is Mode.CORDONED) == is_bad
