"""Tables, in a pipe and on a terminal of 36 columns."""

import pytest

from multikueue.cli.client import terminal
from multikueue.cli.client.terminal import Columns

LONG = "waits for the quota of team-vision to be freed"
ROWS = [["10", "模型", ("Failed", "red")], ["7", "eval\x1b", LONG], [], ["1", "a", ""]]


@pytest.fixture
def shown(capsys, monkeypatch):
    def show(*, wrap=False, **variables):
        for name in ("FORCE_COLOR", "NO_COLOR", "TERM"):
            monkeypatch.delenv(name, raising=False)
        for name, text in {"COLUMNS": "36", **variables}.items():
            monkeypatch.setenv(name, text)
        terminal.show(Columns(right={0}, wrap=wrap).lines(ROWS))
        return capsys.readouterr().out.splitlines()

    return show


def test_in_a_pipe_each_row_is_one_plain_line(shown):
    assert shown(wrap=True) == ["10  模型      Failed", rf" 7  eval\x1b  {LONG}", "", " 1  a"]


def test_on_a_terminal_the_last_column_is_cut_or_wrapped(shown):
    assert shown(FORCE_COLOR="1")[:2] == [
        "10  模型      \x1b[31mFailed\x1b[0m",
        r" 7  eval\x1b  waits for the quota o…",
    ]
    assert shown(wrap=True, FORCE_COLOR="1")[1:4] == [
        r" 7  eval\x1b  waits for the quota of",
        "              team-vision to be",
        "              freed",
    ]


@pytest.mark.parametrize("variable", [{"NO_COLOR": "1"}, {"TERM": "dumb"}])
def test_colour_can_be_refused(shown, variable):
    assert shown(FORCE_COLOR="1", **variable)[0] == "10  模型      Failed"
