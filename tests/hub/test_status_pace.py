"""When queues' statuses are written. No server is needed."""

import pytest

from multikueue.hub.leadership.status_pace import PATIENCE_SECONDS, PAUSE_SECONDS, StatusPace


def test_they_go_with_a_commit_that_is_due_anyway():
    assert StatusPace().delay(10, has_company=True) == 0


def test_they_go_alone_once_no_commit_has_come_in_time():
    pace = StatusPace()
    assert pace.delay(10, has_company=False) == pytest.approx(PATIENCE_SECONDS)
    assert pace.delay(10.01, has_company=False) == pytest.approx(PATIENCE_SECONDS - 0.01)
    assert pace.delay(10 + PATIENCE_SECONDS, has_company=False) == 0


def test_a_write_is_followed_by_a_pause_however_many_commits_come():
    pace = StatusPace()
    pace.delay(10, has_company=True)
    assert pace.delay(10.01, has_company=True) > PAUSE_SECONDS - 0.01
    assert pace.delay(10 + PAUSE_SECONDS, has_company=True) == 0
