import json
import random
import re

import pytest

from multikueue.kube.files.documents import parse
from multikueue.kube.files.manifests import read_manifests
from multikueue.model.errors import Problem
from tests.support.kubectl import Kubectl

HEAD = "apiVersion: v1\nkind: ConfigMap\n"
SCRIPT = HEAD + "metadata: {name: é}\ndata:\n  run: |\n    one\n    two\n"
TRICKY = """\
apiVersion: example.invalid/v1
kind: Sample
metadata: {name: sample}
words: [y, N, yes, Off, tRuE, ~, Null, "no", =]
numbers: [1e3, 1.0, 1.5, .5, 0o17, 017, 089, 0x1F, 0b11, 1_000, +1, -0, 1e999, .5_, .5_1]
texts: [2027-01-02, 2027-01-02T03:04:05Z, 1:30, 8Gi, 1.2.3, !!str 1, !!binary aGk=]
keys: {1: a, on: b, 1.5: c}
base: &base {a: 1, b: 2}
before: {<<: *base, a: 3}
after: {a: 3, <<: *base}
several: {<<: [{a: 4}, *base]}
folded: >-
  one
  two
"""


def config_map(name):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(content):
        (tmp_path / "f").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_manifests(["f"])

    return read


async def test_values_are_those_that_kubectl_reads(bare_plane):
    offline = "patch", "--local", "--type=merge", "-p", "{}", "-f", "-", "-o", "json"
    theirs = json.loads(await Kubectl(bare_plane.kubeconfig)(*offline, stdin=TRICKY))
    [ours] = (document.value for document in parse("sample", TRICKY.encode()))
    assert json.dumps(ours, sort_keys=True) == json.dumps(theirs, sort_keys=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_encodings_and_line_ends_make_no_difference(read, encoding, newline):
    [(_, obj)] = read(SCRIPT.replace("\n", newline).encode(encoding))
    assert obj == config_map("é") | {"data": {"run": "one\ntwo\n"}}


@pytest.mark.parametrize("text", [f"---\n{SCRIPT}", json.dumps(config_map("é")) + "\n"])
def test_joined_files_may_each_have_a_byte_order_mark(read, text):
    assert read(text.encode("utf-8-sig") * 2) == read(text * 2)


def test_each_object_knows_its_place_and_empty_documents_are_skipped(read):
    listing = {"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"metadata": {"name": "b"}}]}
    text = f"# note\n---\n{HEAD}metadata: {{name: a}}\n---\n---\n{json.dumps(listing)}\n---\n"
    assert read(text) == [("f:3", config_map("a")), ("f:8: items[0]", config_map("b"))]


def test_json_may_be_a_stream_of_objects_with_tabs(read):
    text = "\n".join(json.dumps(config_map(name), indent="\t") for name in "ab")
    assert read(text) == [("f:1", config_map("a")), ("f:8", config_map("b"))]


def test_a_folder_gives_its_manifests_by_name_and_nothing_else(tmp_path):
    for name in ("b.json", "a.yml", "c.yaml", "notes.txt"):
        (tmp_path / name).write_text(json.dumps(config_map(name)))
    (tmp_path / "empty.yaml").mkdir()
    names = [obj["metadata"]["name"] for _, obj in read_manifests([str(tmp_path)])]
    assert names == ["a.yml", "b.json", "c.yaml"]
    with pytest.raises(Problem, match=r"has no \.yaml"):
        read_manifests([str(tmp_path / "empty.yaml")])
    with pytest.raises(Problem, match=r"cannot read .*absent: No such file"):
        read_manifests([str(tmp_path / "absent")])


def test_a_repeated_inner_key_is_a_warning_and_the_later_one_counts(read, caplog):
    assert read(HEAD + "metadata:\n  name: a\n  name: b\n") == [("f:1", config_map("b"))]
    assert "f:5: name is also on line 4" in caplog.text


ALIASES = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
TOWER = "a0: &a0 x\n" + "".join(
    f"a{n + 1}: &a{n + 1} {'[' * 150}*a{n}{']' * 150}\n" for n in (0, 1)
)
MISTAKES = {
    "f:4: not valid YAML at column 1: found character that cannot start any token; indent": (
        HEAD + "metadata:\n\tname: a\n"
    ),
    "f:8: apiVersion is also on line 1: remove one, or put ---": SCRIPT * 2,
    "f:3: a key must be text: fill in any {{ template }}": HEAD + "metadata: {{ meta }}\n",
    "f:3: not valid text: save it as UTF-8": SCRIPT.encode("cp1252"),
    "remove the ``` lines": f"```yaml\n{SCRIPT}```\n",
    "replace the no-break spaces": SCRIPT.replace(": ", ":\xa0", 1),
    "have no // comments": "// note\n" + json.dumps(config_map("a"), indent=2),
    "f:3: this *alias has no &anchor before it": HEAD + "metadata: *base\n",
    "f:1: .inf is not a number that JSON can hold": "a: .inf",
    "f:2: not valid JSON at column 5": '{"a": 1,\n"b" 2]',
    "f:1: it is nested more than 200 deep": "[" * 1000 + "]" * 1000,
    "f:2: it is nested more than 200 deep": "{}\n" + '{"a":' * 300 + "1" + "}" * 300,
    "f:3: it is nested more than 200 deep": TOWER,
    "aliases expand to more than 64 MiB": ALIASES,
    "f:39: aliases expand to more than": "---\n".join([ALIASES[: ALIASES.index("a19:")]] * 9),
    "more than 1000 %TAG directives": "".join(f"%TAG !t{n}! a\n" for n in range(1001)),
    "f:1: not valid YAML": "a: !%ff%fe 1",
    "f:1: expected an object with apiVersion and kind": "- 1",
    "f:1: metadata.name or metadata.generateName is required": HEAD + "metadata: {}",
    "f:1: pods[0].limits.nvidia.com/gpu: put a colon and then a space": (
        SCRIPT + "pods: [{limits: {nvidia.com/gpu:8}}]"
    ),
    "f:1: limits.5Gi: has no value: if it is part of a number": SCRIPT + "limits: {memory: 1,5Gi}",
    "f:1: metadata.name": HEAD + "metadata: {name: 123}",
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_with_its_line(read, message):
    with pytest.raises(Problem, match=re.escape(message)):
        read(MISTAKES[message])


def test_a_null_is_an_absent_field_or_else_an_empty_text(read):
    [(_, obj)] = read(
        HEAD + "metadata: {name: a, labels: {b: }}\ndata: {__init__.py: }\nimmutable:"
    )
    labelled = {"metadata": {"name": "a", "labels": {"b": ""}}}
    assert obj == config_map("a") | labelled | {"data": {"__init__.py": ""}}


SYNTAX = (
    *("&a ", "*a", "*base", "<<: ", "!!binary ", "!!int ", "!!set ", "!", "? ", "- ", ": ", "#"),
    *("[", "]", "{", "}", '"', "'", "\\ud800", "|+9", ">", "%YAML 1.2\n", "---\n", "...\n"),
    *("\t", "\r", "\n", "\x85", "\u2028", "\0", "\ufeff", "1e999", "9" * 5000),
)


@pytest.mark.parametrize("text", [TRICKY, json.dumps(config_map("a") | {"n": [1.5, 2]}, indent=1)])
def test_any_damaged_file_gives_what_can_be_sent_or_an_error_with_its_line(text):
    rng, outcomes = random.Random(1), set()
    for _ in range(300):
        at = rng.randrange(len(text))
        damaged = text[:at] + rng.choice(SYNTAX) + text[at + rng.choice((0, 1, 9)) :]
        try:
            json.dumps([each.value for each in parse("f", damaged.encode())], allow_nan=False)
            outcomes.add("read")
        except Problem as problem:
            assert re.match(r"f:[0-9]+: ", str(problem)), damaged
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
