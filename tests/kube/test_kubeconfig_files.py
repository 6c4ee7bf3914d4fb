import json
import os

import pytest

from multikueue.kube.access.kubeconfig import from_file, from_untrusted
from multikueue.model.errors import Problem

SERVER = "https://hub.invalid:6443"
CONFIG = """\
apiVersion: v1
kind: Config
current-context: main
clusters:
- name: hub
  cluster: {server: "https://hub.invalid:6443"}
contexts:
- name: main
  context: {cluster: hub, user: me, namespace: vision}
- name: spare
  context: {cluster: hub, user: me}
users:
- name: me
  user:
    token: s3cret
"""
LOADED = SERVER, "Bearer s3cret", "vision"


async def loaded(kubeconfig):
    await kubeconfig.load()
    return kubeconfig.cluster.server, await kubeconfig.authorization(), kubeconfig.namespace


def saved(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_one_from_a_secret_reads_the_same_if_windows_saved_it(encoding):
    content = CONFIG.replace("\n", "\r\n").encode(encoding)
    assert await loaded(from_untrusted("a Secret", content)) == LOADED


async def test_the_first_file_to_set_something_wins(tmp_path, monkeypatch):
    later = CONFIG.replace("s3cret", "other").replace("context: main", "context: spare")
    texts = {"empty": "", "blank": 'current-context: ""', "first": CONFIG, "later": later}
    files = [tmp_path / "absent", *(saved(tmp_path / name, text) for name, text in texts.items())]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))
    assert await loaded(from_file()) == LOADED
    assert await loaded(from_file(context="spare")) == (SERVER, "Bearer s3cret", "default")


async def test_a_token_file_is_found_beside_the_file_that_names_it(tmp_path):
    users = {"users": [{"name": "me", "user": {"tokenFile": "token"}}]}
    first = saved(tmp_path / "private" / "users.json", json.dumps(users, indent="\t"))
    saved(tmp_path / "private" / "token", "from-file\n")
    paths = f"{first}{os.pathsep}{saved(tmp_path / 'config', CONFIG)}"
    assert await loaded(from_file(paths)) == (SERVER, "Bearer from-file", "vision")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("current-context: main", "", r"no current-context \(its contexts: main, spare\)"),
        ("context: main", "context: gone", "no context gone"),
        ("server:", "sever:", "needs a server"),
        ("https://", "", "needs a server that starts with https://"),
        ("cluster: hub, user: me,", "cluster: gone, user: me,", "name gone"),
        ("  user:\n", "  usr:\n", "key user in users/me"),
        ("token: s3cret", "token: *s3cret", "line 15 of"),
        ("    token:", "\ttoken:", "indent with spaces"),
        ("users:", "---\nusers:", "several documents"),
        ("- name: me", "- nam: me", r"its users\[0\] needs a name"),
        ("- name: me", "  name: me", "its users must be a list"),
        (CONFIG, "a token", "is not a kubeconfig"),
        ("hub.invalid", "hub..invalid", "a host's name or address in its server"),
        ("server:", "tls-server-name: .hub, server:", "address in its tls-server-name"),
    ],
)
async def test_a_mistake_is_named_without_the_credential(tmp_path, old, new, cause):
    with pytest.raises(Problem, match=cause) as raised:
        await from_file(saved(tmp_path / "config", CONFIG.replace(old, new))).load()
    assert "s3cret" not in str(raised.value).replace(str(tmp_path), "")
