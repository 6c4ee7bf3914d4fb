"""The hub's and the agent's settings: a file, variables over it, and flags over those."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multikueue.agent.settings import Settings as AgentSettings
from multikueue.hub.settings import HubSettings
from multikueue.kube.files.settings_file import Override, read_settings
from multikueue.model.errors import Problem

HUB = """\
dataDir: state
listen: "[::1]:9443"
advertise: [hub.example.com]
etcd:
  urls: [https://etcd.invalid:2379]
  ca: pki/ca.crt
workers:
  onprem: onprem.kubeconfig
  gke: gke.kubeconfig
keepRemote: 1h
races: {clusters: 2}
"""


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """The file is in `etc`, and the command runs in the folder above."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "etc").mkdir()
    for name in ("etc/onprem", "etc/gke", "aks"):
        (tmp_path / f"{name}.kubeconfig").touch()

    def save(text, encoding="utf-8"):
        Path("etc/settings.yaml").write_bytes(text.encode(encoding))
        return Path("etc/settings.yaml")

    return save


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_holds_every_setting_and_its_paths_start_beside_it(saved, tmp_path, encoding):
    hub = read_settings(HubSettings, saved(HUB.replace("\n", "\r\n"), encoding), (), {})

    etc = tmp_path / "etc"
    assert (hub.data_dir, hub.etcd.endpoint.ca) == (etc / "state", etc / "pki/ca.crt")
    assert list(hub.workers.items()) == [(n, etc / f"{n}.kubeconfig") for n in ("onprem", "gke")]
    assert (hub.listen.host, hub.listen.port, hub.advertise) == ("::1", 9443, ("hub.example.com",))
    assert (hub.keep_remote, hub.races.clusters, hub.races.jobs_per_queue) == (3600, 2, 2)


def test_variables_go_over_the_file_and_flags_over_them(saved, tmp_path):
    variables = {
        "MULTIKUEUE_DATA_DIR": "elsewhere",
        "MULTIKUEUE_KEEP_REMOTE": "2h",
        "MULTIKUEUE_ETCD_URLS": "https://a.invalid:1, https://b.invalid:1",
        "MULTIKUEUE_RACES_JOBS_PER_QUEUE": "5",
        "MULTIKUEUE_CAPACITY": "[{kind: spot, after: 1m}]",
        "MULTIKUEUE_FAIR_SHARING": "true",
        "MULTIKUEUE_LISTEN": "",
        "MULTIKUEUE_HUB_PORT": "set by Kubernetes, for a Service",
    }
    flags = (
        Override("--keep-remote", "keepRemote", "3h"),
        Override("--worker", "workers", ["aks=aks.kubeconfig"]),
        Override("--fair-sharing", "fairSharing", False),
        Override("--peer-host", "peerHost", None),
    )
    hub = read_settings(HubSettings, saved(HUB), flags, variables)

    assert (hub.data_dir, hub.listen.port) == (tmp_path / "elsewhere", 9443)
    assert hub.etcd.urls == ("https://a.invalid:1", "https://b.invalid:1")
    assert hub.etcd.ca == tmp_path / "etc/pki/ca.crt"
    assert (hub.races.clusters, hub.races.jobs_per_queue, hub.capacity[0].after) == (2, 5, 60)
    assert (hub.keep_remote, hub.fair_sharing) == (3 * 3600, False)
    assert hub.workers == {"aks": tmp_path / "aks.kubeconfig"}


def test_a_key_whose_entries_are_commented_out_has_its_default(saved):
    file = saved("dataDir: ~/hub\nworkers:\n#  gke: gone\netcd:\n  urls:\n")
    hub = read_settings(HubSettings, file, (), {})
    assert (hub.workers, hub.etcd.endpoint, hub.data_dir) == ({}, None, Path.home() / "hub")


def test_a_switch_turns_a_section_on_or_off_and_keeps_its_details(saved):
    file = saved("fairSharing: {preemptionStrategies: [LessThanInitialShare]}")
    flag = Override("--fair-sharing", "fairSharing", True)
    agent = read_settings(AgentSettings, file, [flag], {"MULTIKUEUE_WAIT_FOR_PODS_READY": "off"})

    assert agent.fair_sharing.preemption_strategies == ("LessThanInitialShare",)
    assert agent.wait_for_pods_ready is None
    off = read_settings(AgentSettings, saved("waitForPodsReady: null"), (), {})
    assert off.wait_for_pods_ready is None


def test_commenting_out_a_sections_entries_does_not_turn_it_off(saved):
    file = saved("waitForPodsReady:\n  # timeoutSeconds: 60\ngenerate:\n")
    agent = read_settings(AgentSettings, file, (), {})
    assert (agent.wait_for_pods_ready.timeout_seconds, agent.generate) == (1800, None)


def test_the_file_takes_a_switch_as_a_variable_does(saved):
    file = saved("waitForPodsReady: false\nfairSharing: true\n")
    agent = read_settings(AgentSettings, file, (), {})
    assert agent.wait_for_pods_ready is None and agent.fair_sharing


@pytest.mark.parametrize(
    ("into", "text", "cause"),
    [
        (HubSettings, "data-dir: x", "unknown field data-dir; the nearest setting is dataDir"),
        (
            HubSettings,
            "etcd: {url: x}",
            "etcd: unknown field url; the nearest setting is etcd.urls",
        ),
        (HubSettings, "startAttempts:", "startAttempts: expected int, got null"),
        (HubSettings, "listen: 8443", "listen: '8443' is not HOST:PORT"),
        (HubSettings, "advertise: ['https://hub']", "advertise[0]: 'https://hub' is not a host"),
        (HubSettings, "dataDir: [a]", "dataDir: expected text"),
        (HubSettings, "dataDir: ~no-such-user/a", "unknown user's home"),
        (HubSettings, "etcd: {cert: a}", "etcd: its cert and its key go together"),
        (HubSettings, "etcd: {quota: lots}", "etcd.quota: "),
        (HubSettings, "dataDir: a\nworkers: {gke: gone}", "workers[gke]: there is no file /"),
        (HubSettings, "dataDir: a\nworkers: {GKE: gke.kubeconfig}", "lower-case DNS name"),
        (AgentSettings, "webhok: {}", "unknown field webhok; the nearest setting is webhook"),
        (AgentSettings, "waitForPodsReady: {timeoutSeconds: 30m}", "Ready.timeoutSeconds"),
        (AgentSettings, "fairSharing: {preemptionStrategies: []}", "Strategies must be"),
        (AgentSettings, "apiVersion: a/v1\nkind: Configuration", "Kueue's own 'Configuration'"),
        (AgentSettings, "[1]", "one map of settings"),
        (AgentSettings, "{}\n---\n{}", "one map of settings"),
        (AgentSettings, "a: [", "not valid YAML"),
    ],
)
def test_a_mistake_in_the_file_is_named_with_its_place(saved, into, text, cause):
    with pytest.raises(Problem, match=f"^etc/settings.yaml.*{re.escape(cause)}"):
        read_settings(into, saved(text), (), {})


@pytest.mark.parametrize(
    ("variables", "flag", "message"),
    [
        ({"MULTIKUEUE_START_ATTEMPTS": "0"}, None, "MULTIKUEUE_START_ATTEMPTS: expected int >= 1"),
        ({"MULTIKUEUE_CAPACITY": "[{"}, None, "MULTIKUEUE_CAPACITY: '[{' is not valid YAML"),
        ({}, ("keepRemote", "soon"), "--flag: 'soon' is not a duration"),
        ({}, ("workers", ["gke"]), "--flag: 'gke' is not NAME=VALUE"),
        ({}, ("workers", ["a=x", "a=y"]), "--flag: a is named twice"),
        ({}, ("workers", ["a=gone"]), "--flag: workers[a]: there is no file"),
        ({}, ("etcd.quota", "1Gi"), "--flag: is for the hub's own etcd"),
    ],
)
def test_a_mistake_over_the_file_is_not_blamed_on_the_file(saved, variables, flag, message):
    with pytest.raises(Problem, match=f"^{re.escape(message)}"):
        read_settings(
            HubSettings, saved(HUB), [Override("--flag", *flag)] if flag else (), variables
        )


def test_a_missing_setting_names_the_ways_to_give_it():
    with pytest.raises(Problem, match=r"^set dataDir: .* MULTIKUEUE_DATA_DIR"):
        read_settings(HubSettings, None, (), {})


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.sampled_from(["DATA_DIR", "LISTEN", "ETCD", "ETCD_QUOTA", "WORKERS", "ACCELERATORS"]),
    st.text("a1:=,{}[]~/ \n\0.-Gi", max_size=8),
)
def test_any_text_in_a_variable_gives_settings_or_a_message_that_names_it(name, text):
    variables = {"MULTIKUEUE_DATA_DIR": "hub", f"MULTIKUEUE_{name}": text}
    try:
        assert read_settings(HubSettings, None, (), variables).data_dir.is_absolute()
    except Problem as problem:
        assert f"MULTIKUEUE_{name}" in str(problem)
