"""What becomes of the sandbox's temporary folder."""

import io
import tempfile
from contextlib import nullcontext

import pytest
from rich.console import Console

from multikueue.model.errors import ApiError, Problem
from multikueue.sandbox import foreground


@pytest.mark.parametrize(
    ("error", "is_kept"),
    [(Problem("etcd has died"), True), (ApiError(404, "NotFound", "no such namespace"), False)],
)
async def test_it_stays_and_is_named_unless_a_request_was_at_fault(
    monkeypatch, tmp_path, error, is_kept
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(foreground, "running_fleet", lambda *_: nullcontext())
    said = io.StringIO()
    with pytest.raises(Problem):
        async with foreground.sandbox(None, Console(file=said)):
            raise error
    assert [str(each) in said.getvalue() for each in tmp_path.iterdir()] == [True] * is_kept
