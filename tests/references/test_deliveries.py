"""The dispatcher and the hub's real calls, against a stand-in for one worker's ConfigMaps."""

import random
from itertools import count

import pytest

from multikueue.dispatch import actions
from multikueue.dispatch.actions import DeleteConfigMap, Examine, Prepare, ReadConfigMap, Reply
from multikueue.dispatch.attempts.remains import LOG_BYTES
from multikueue.dispatch.jobs.records import Remains
from multikueue.dispatch.workers.inventory import LISTED
from multikueue.model import labels
from multikueue.model.errors import ApiError, Problem
from multikueue.model.objects import key_of, labels_of
from multikueue.model.resources import CLAIM, CONFIG_MAP, SECRET
from multikueue.sim.hub.calls import perform
from tests.dispatch.playing import Play
from tests.references.naming import claiming, config_map, mounting, with_secret

KEY = "team", "cfg"
ABOUT_CONFIG_MAPS = (ReadConfigMap, actions.WriteConfigMap, DeleteConfigMap)


class Scene(Play):
    """Worker `a` has at most one ConfigMap, `cfg`. Requests and events wait to be let go."""

    def __init__(self):
        super().__init__()
        self.original = self.held = None
        self.requests_out, self.events, self.made = [], [], []
        self._serials = count(1)
        self.add_worker("a", gpus=100)
        self._show_all()
        self.dispatcher.world.emit = self._emitted

    def apply(self, text):
        self.original = text and config_map("cfg", text)
        self.dispatcher.configure(CONFIG_MAP, KEY, self.original)
        self.wait(0)

    def put(self, obj):
        """On the worker. None deletes it."""
        if obj:
            serial = str(next(self._serials))
            uid = self.held["metadata"]["uid"] if self.held else serial
            obj = obj | {"metadata": obj["metadata"] | {"uid": uid, "resourceVersion": serial}}
        self.held = obj
        self.events.append(obj)
        return obj

    def carry_out(self, index=0):
        request, original = self.requests_out.pop(index)
        self.made.append(type(request).__name__)
        perform(
            request, original, self._serve, lambda reply: self.dispatcher.replied(request, reply)
        )
        self.wait(0)

    def show_next(self):
        self.dispatcher.workers.changed("a", CONFIG_MAP, KEY, self.events.pop(0))
        self.wait(0)

    def settle(self, seconds=0):
        self.wait(seconds)
        while self.requests_out or self.events:
            self.show_next() if self.events else self.carry_out()

    def reconnect(self):
        """Requests that are out may still arrive."""
        self.dispatcher.workers.lost("a", "cut")
        self.emitted.clear()
        self.events.clear()
        self.add_worker("a", gpus=100)
        self.dispatcher.workers.changed("a", CONFIG_MAP, KEY, self.held)
        self._show_all()
        self.wait(0)

    @property
    def text(self):
        return self.held and self.held["data"]["text"]

    def _show_all(self):
        for resource in LISTED:
            self.dispatcher.workers.shows("a", resource, "", resource is not SECRET)

    def _emitted(self, action):
        if isinstance(action, ABOUT_CONFIG_MAPS):
            self.requests_out.append((action, self.original))
        else:
            self.emitted.append(action)

    def _serve(self, call, answer):
        meta, body = self.held["metadata"] if self.held else {}, call.body or {}
        expected = body.get("preconditions") or body.get("metadata", {})
        if call.method == "POST":
            answer(ApiError(409, "AlreadyExists", "") if self.held else self.put(body))
        elif not self.held:
            answer(ApiError(404, "NotFound", ""))
        elif any(
            expected.get(each) not in (None, meta[each]) for each in ("uid", "resourceVersion")
        ):
            answer(ApiError(409, "Conflict", ""))
        elif call.method == "GET":
            answer(self.held)
        else:
            answer(self.put(body if call.method == "PUT" else None) or {})


@pytest.fixture
def scene():
    return Scene()


def test_a_job_that_names_nothing_costs_no_request(scene):
    scene.apply("one")
    scene.run("plain", 1)
    done = [{"type": "Complete", "status": "True"}]
    scene.edit_copy("plain", {"status": {"conditions": done}})
    scene.settle(60)
    assert scene.states() == {"plain": "Complete"}
    assert scene.made == [] and scene.pending(Examine) == {}


def test_many_jobs_share_one_copy_that_goes_with_the_last(scene):
    scene.apply("one")
    for name in "xyz":
        scene.queue(name, 1, pod=mounting("cfg"))
    assert scene.pending(Prepare) == {}
    scene.settle()
    assert list(scene.pending(Prepare)) == list("xyz")
    for name in "xyz":
        assert scene.text == "one"
        scene.dispatcher.job_deleted(name)
        scene.settle(10)
    assert scene.made == ["WriteConfigMap", "DeleteConfigMap"] and scene.held is None


@pytest.mark.parametrize("is_unanswered", [False, True])
def test_a_job_that_comes_as_the_copy_is_deleted_does_not_lose_it(scene, is_unanswered):
    scene.apply("one")
    scene.queue("last", 1, pod=mounting("cfg"))
    scene.settle()
    scene.dispatcher.job_deleted("last")
    scene.wait(10)
    [late] = scene.requests_out
    scene.queue("next", 1, pod=mounting("cfg"))
    assert "next" not in scene.pending(Prepare)
    if is_unanswered:
        scene.requests_out.clear()
        scene.dispatcher.replied(late[0], Reply(error=Problem("no answer in time")))
    scene.settle(1)
    assert scene.pending(Prepare)["next"] == "a"
    scene.requests_out.append(late)
    scene.carry_out()
    assert scene.text == "one"


def test_a_job_waits_for_its_config_map_unless_that_is_optional(scene):
    scene.queue("early", 1, pod=mounting("cfg"))
    assert "neither it nor the hub has a ConfigMap cfg" in scene.summary("early").reason
    scene.run("easy", 1, pod=mounting("cfg", optional=True))
    assert scene.dispatcher.world.jobs["easy"].record.last.config_maps == {
        "cfg": "absent, and optional"
    }
    scene.apply("one")
    scene.settle()
    assert scene.pending(Prepare) == {"early": "a"}


def test_once_deleted_on_the_hub_it_stays_for_running_jobs_and_no_new_one_gets_it(scene):
    scene.apply("one")
    scene.queue("old", 1, pod=mounting("cfg"))
    scene.settle()
    scene.start("old")
    scene.apply(None)
    scene.queue("new", 1, pod=mounting("cfg", optional=True))
    scene.settle(10)
    assert scene.text == "one" and "was deleted on the hub" in scene.summary("new").reason
    scene.dispatcher.job_deleted("old")
    scene.settle(10)
    assert scene.held is None and scene.pending(Prepare) == {"new": "a"}


def test_another_hubs_config_map_is_not_relied_on(scene):
    theirs = config_map("cfg", "one")
    theirs["metadata"]["labels"] = {labels.HUB_ID: "other"}
    scene.put(theirs)
    scene.apply("one")
    scene.settle()
    scene.queue("train", 1, pod=mounting("cfg"))
    assert "ConfigMap cfg is another hub's" in scene.summary("train").reason


def test_a_worker_that_refuses_the_config_map_is_avoided_with_its_words(scene):
    scene.apply("one")
    scene.queue("train", 1, pod=mounting("cfg"))
    request, _ = scene.requests_out.pop()
    scene.dispatcher.replied(request, Reply(error=ApiError(403, "Forbidden", "exceeded quota")))
    scene.wait(0)
    assert "does not take ConfigMap cfg: exceeded quota" in scene.summary("train").reason


def test_what_the_hub_may_not_list_goes_unchecked(scene):
    scene.dispatcher.workers.shows("a", CONFIG_MAP, "", False)
    scene.queue("trusting", 1, pod=with_secret("token"))
    scene.queue("local", 1, pod=mounting("other"))
    scene.apply("one")
    scene.queue("bringing", 1, pod=mounting("cfg"))
    assert list(scene.pending(Prepare)) == ["trusting", "local"]
    assert "does not let the hub bring ConfigMap cfg" in scene.summary("bringing").reason


def test_only_what_a_job_lacks_wakes_it(scene):
    def appear(name, **meta):
        claim = CLAIM.manifest(name, "team")
        claim["metadata"] |= meta
        scene.dispatcher.workers.changed("a", CLAIM, key_of(claim), claim)
        return scene.dispatcher.backlog.has_work()

    scene.queue("train", 1, pod=claiming("data"))
    assert not appear("other") and not appear("data", deletionTimestamp="2027-01-01T00:00:00Z")
    assert appear("data")


def test_a_job_keeps_the_logs_of_its_latest_attempts_and_the_facts_of_all(scene):
    scene.queue("train", 1)
    for number in range(5):
        scene.start("train")
        scene.edit_copy("train", {"spec": {"suspend": True}})  # as its worker evicts it
        scene.answer(Examine, "train", remains=Remains(pod=f"p{number}", log="x" * LOG_BYTES))
        scene.vanish("train")
    job = scene.dispatcher.world.jobs["train"]
    kept = [(each.remains.pod, bool(each.remains.log)) for each in job.record.attempts]
    assert kept == [(f"p{number}", number >= 1) for number in range(5)]


@pytest.mark.parametrize("seed", range(40))
def test_whatever_the_order_jobs_get_the_hubs_data_and_the_workers_own_is_left_alone(scene, seed):
    dice, jobs, names = random.Random(seed), [], (f"job-{n}" for n in count())
    own = scene.put(config_map("cfg", "one")) if seed % 4 == 0 else None
    scene.apply("one")
    for _ in range(120):
        roll, before = dice.random(), set(scene.pending(Prepare))
        if roll < 0.3 and scene.requests_out:
            scene.carry_out(dice.randrange(len(scene.requests_out)))
        elif roll < 0.6 and scene.events:
            scene.show_next()
        elif 0.6 < roll < 0.7 and len(jobs) < 3:
            jobs.append(next(names))
            scene.queue(jobs[-1], 1, pod=mounting("cfg"))
        elif 0.7 < roll < 0.85 and jobs:
            scene.dispatcher.job_deleted(jobs.pop(dice.randrange(len(jobs))))
        elif 0.85 < roll < 0.9:
            scene.apply(dice.choice(["one", "two"]))
        elif 0.9 < roll < 0.93:
            scene.reconnect()
            before = set()
        else:
            scene.wait(dice.choice([0, 0.1, 3]))
        if set(scene.pending(Prepare)) - before:
            assert scene.text == scene.original["data"]["text"]
        assert scene.held == own or (not own and labels_of(scene.held)[labels.HUB_ID] == "hub")
    scene.apply("one")
    for _ in range(3):
        scene.settle(700)
    assert set(jobs) <= set(scene.pending(Prepare))
    assert scene.text == ("one" if jobs or own else None)
