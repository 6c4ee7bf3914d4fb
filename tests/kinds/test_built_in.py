"""All that a built-in kind needs beside its code, as CONTRIBUTING.md lists it."""

import re
from pathlib import Path

import pytest

from multikueue.model.kinds.table import KINDS
from tests.kinds.examples import EXAMPLES
from tests.kinds.stand_ins import STAND_INS

ROOT = Path(__file__).parents[2]
CRDS = [each for each in KINDS if "." in each.group and each.group != "multikueue.dev"]


@pytest.mark.parametrize("crd", CRDS, ids=lambda crd: crd.kind)
def test_a_kind_has_its_role_example_stand_in_and_docs(crd):
    role = (ROOT / "deploy/agent/templates/account.yaml").read_text()
    rule = rf"apiGroups: \[{crd.group}\]\s+resources: \[[^]]*\b{crd.plural}\b.*\s+verbs: .*patch"
    has = {
        "a rule in the agent's chart": re.search(rule, role),
        "an example": crd.kind in EXAMPLES,
        "a stand-in": crd.kind in STAND_INS,
        "a row in docs/reference/kinds.md": re.search(rf"\b{crd.kind}\b", _page("kinds")),
        "a row in docs/reference/api.md": f"`{crd.plural}`" in _page("api"),
    }
    missing = [what for what, found in has.items() if not found]
    assert not missing, f"{crd.kind} lacks {', '.join(missing)}"


def _page(name):
    return (ROOT / "docs/reference" / f"{name}.md").read_text()
