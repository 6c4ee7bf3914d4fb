"""A container's user may have neither a HOME nor an entry in /etc/passwd."""

import os

import pytest

from multikueue.kube.access.kubeconfig import from_file
from multikueue.model.errors import Problem


async def test_a_user_with_no_home_is_told_that_there_is_no_kubeconfig(monkeypatch):
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.setattr(os, "getuid", lambda: 2**31 - 2)
    with pytest.raises(Problem, match="no such file"):
        await from_file("~/.kube/config").load()
