"""What holds for every command. A new one is held to it as soon as it is in the table."""

import asyncio
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from itertools import chain
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from multikueue.cli.commands import root
from multikueue.host.certificates import Authority, server_context
from multikueue.host.kubeconfigs import write_kubeconfig
from multikueue.host.ports import LOOPBACK
from multikueue.model.access.worker_role import ACCOUNT
from tests.cli.command import interrupt, line_with, saved
from tests.hub.builders import job


def walk(command, *path):
    if not hasattr(command, "commands"):
        yield " ".join(path), command
    for name, each in getattr(command, "commands", {}).items():
        yield from walk(each, *path, name)


COMMANDS = dict(walk(root))
STARTS_SERVERS = {"demo", "sandbox"}
NEEDS_NO_HUB = {*STARTS_SERVERS, "hub", "agent", "backup", "restore", "cluster role"}
HANDLES_SIGNALS = {"agent", "bench"}  # which takes a main thread
CLIENTS = [name for name in COMMANDS if name not in NEEDS_NO_HUB]
PRINTS_NO_DATA = {
    *(*STARTS_SERVERS, "hub", "agent", "dashboard"),  # they say how it goes
    *("logs", "exec", "port-forward"),  # a job's own output
    *("backup", "restore", "token revoke", "cluster add", "cluster pause", "cluster resume"),
    *(f"cluster {verb}" for verb in ("cordon", "uncordon", "drain", "declare-dead", "remove")),
}
ARGUMENTS = {
    "submit": "jobs.yaml",
    "cancel": "a",
    "retry": "a",
    "reprioritize": "a --to 1",
    "bench": "--context main",
    "drill": "--evacuate a",
    "simulate": "--history 1d",
    "cluster add": "--context main",
    "migrate setup": "--manager-context main",
    "migrate to-hub": "a --manager-context main",
    "migrate to-manager": "a --manager-context main",
    "token create": "a --role admin",
}
"""To get as far as the hub, where a word for each required argument is not enough."""


def invocation(name):
    saved(job("a"))
    required = [each for each in COMMANDS[name].params if each.required]
    words = [[each.opts[0], "a"] if each.opts[0][0] == "-" else ["a"] for each in required]
    return name.split() + (ARGUMENTS[name].split() if name in ARGUMENTS else [*chain(*words)])


@pytest.mark.parametrize("name", COMMANDS)
async def test_it_explains_itself_and_each_of_its_options(offline, name):
    command, (*group, verb) = COMMANDS[name], name.split()
    assert command.help.endswith(".")
    assert [each.name for each in command.params if not (each.help or each.hidden)] == []
    page = await offline(*name.split(), "-h")
    assert f"Usage: multikueue {name}" in page
    assert f"See `multikueue {name} --help`" in await offline.fails(*name.split(), "--no", code=2)
    assert verb in await offline.completions(*group, verb[:2])
    assert "--help" in await offline.completions(*name.split(), "--h")


@pytest.mark.parametrize("name", COMMANDS)
async def test_it_takes_o_json_unless_it_prints_no_data(offline, name):
    offered = await offline.completions(*name.split(), "-o", "j")
    assert (offered == ["json"]) == (name not in PRINTS_NO_DATA)


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - STARTS_SERVERS - {"cluster role"}))
async def test_with_nothing_set_up_it_says_what_to_do_in_one_line(offline, name):
    if name in HANDLES_SIGNALS:
        async with offline.running(*invocation(name)) as process:
            [said] = (await process.communicate())[1].decode().splitlines()
        assert process.returncode == 1
    else:
        said = await offline.fails(*invocation(name))
    assert re.search(r"\b(give|pass|set) .*--[a-z]", said), said


@pytest.mark.parametrize("name", ["hub", "agent"])
def test_a_flag_that_is_not_given_leaves_the_setting_to_the_file(name, monkeypatch):
    monkeypatch.delenv("MULTIKUEUE_CONFIG", raising=False)
    assert set(COMMANDS[name].make_context(name, []).params.values()) <= {None, ()}


def test_each_is_listed_under_its_own_name():
    assert [each.name for each in root.commands.values()] == list(root.commands)


def test_help_names_the_account_that_is_the_default():
    [account] = (each for each in COMMANDS["cluster role"].params if each.name == "account")
    assert f"Default: {ACCOUNT}." in account.help


@pytest.fixture
async def silent_hub(offline, monkeypatch):
    """It never answers. The event is set once a client is waiting for it."""
    called = asyncio.Event()

    async def listen(reader, writer):
        called.set()
        with suppress(ConnectionError):
            await reader.read()
        writer.close()

    async with await asyncio.start_server(listen, LOOPBACK, 0) as server:
        url = f"https://{LOOPBACK}:{server.sockets[0].getsockname()[1]}"
        write_kubeconfig(Path("silent"), name="main", server=url, ca=b"", token="a")
        monkeypatch.setenv("KUBECONFIG", "silent")
        yield called


@pytest.fixture
async def gateway(offline, tmp_path, monkeypatch):
    """It answers every path with the same JSON. Yields what points KUBECONFIG at it."""

    async def answer(_):
        return web.json_response({"status": "ok"})

    def use(host):
        url = f"https://{host}:{server.port}"
        write_kubeconfig(Path("gateway"), name="main", server=url, ca=authority.pem, token="a")
        monkeypatch.setenv("KUBECONFIG", "gateway")

    authority, server = Authority(tmp_path / "pki"), RawTestServer(answer, host=LOOPBACK)
    await server.start_server(ssl=server_context(authority.issue_server("gateway", [LOOPBACK])))
    yield use
    await server.close()


@pytest.mark.parametrize("name", sorted(set(CLIENTS) - HANDLES_SIGNALS))
async def test_a_server_that_is_no_hub_gets_one_line_of_advice(offline, gateway, name):
    gateway(LOOPBACK)
    assert "give a kubeconfig for the hub" in await offline.fails(*invocation(name))


async def test_a_name_that_the_hubs_certificate_lacks_is_not_taken_for_an_outage(offline, gateway):
    gateway("localhost")
    said = await offline.fails("get")
    assert "not valid for 'localhost'" in said and said.endswith("--advertise")


def quick_for(names, *chosen):
    return [pytest.param(n, marks=() if n in chosen else pytest.mark.long) for n in names]


@pytest.mark.parametrize("name", quick_for(CLIENTS, "get", "cancel"))
async def test_ctrl_c_ends_its_wait_for_the_hub_without_a_word(offline, silent_hub, name):
    async with offline.running(*invocation(name)) as process:
        await silent_hub.wait()
        assert await interrupt(process) == ""


@pytest.mark.parametrize("module", ["click.core", "msgspec._core", "http.client"])
async def test_ctrl_c_among_the_imports_is_as_quiet(offline, silent_hub, monkeypatch, module):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    async with offline.running("get") as process:
        await line_with(process.stderr, module)
        process.send_signal(signal.SIGINT)
        _, err = await process.communicate()
    assert process.returncode in (-signal.SIGINT, 128 + signal.SIGINT)  # one to a shell
    assert all(line.startswith(b"import time:") for line in err.splitlines()), err


@pytest.mark.parametrize(
    "words",
    quick_for(
        [
            *(f"{name} -h" for name in COMMANDS),
            "--version",
            "cluster role",
            "drill --list",
            "drill",
            *sorted(STARTS_SERVERS),
        ],
        *("get -h", "--version", "cluster role"),
    ),
)
def test_a_closed_pipe_ends_it_without_a_word(words, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    reading, writing = os.pipe()
    os.close(reading)
    argv = sys.executable, "-m", "multikueue", *words.split()
    with os.fdopen(writing) as pipe:
        ended = subprocess.run(argv, stdout=pipe, stderr=subprocess.PIPE)
    assert (ended.returncode, ended.stderr) == (128 + signal.SIGPIPE, b"")
    assert not list(tmp_path.glob("multikueue*"))


@pytest.mark.parametrize(
    ("redirection", "code", "said"), [(">&- 2>&-", 0, ""), (">/dev/full", 1, "No space left")]
)
def test_output_that_is_shut_or_full_gives_no_traceback(redirection, code, said):
    script = f'"$0" -m multikueue --help {redirection}'
    ended = subprocess.run(["sh", "-c", script, sys.executable], capture_output=True, text=True)
    assert ended.returncode == code and said in ended.stderr and ended.stderr.count("\n") == code
