"""Nearly all of a small command's time goes to imports, so each has a short list of them."""

import re
import sys
from asyncio import gather

from tests.cli.command import saved
from tests.hub.builders import job

TO_PARSE = {"click"}
TO_ASK = {*TO_PARSE, "msgspec", "rich", "typing_extensions", "yaml"}
SLOW = re.compile(
    r"urllib\.request|rich\.(console|text)"
    r"|multikueue\.(admission|agent|hub|sandbox|sim|store|telemetry|dispatch\.policy|model\.kinds)"
)
NOT_IN_SMALL_ONES = {"asyncio", "hashlib", "statistics", "subprocess", "tempfile"}
NOT_IN_SMALL_ONES |= {"multikueue.cli.cluster_commands", "multikueue.cli.hub"}
# As `python -m multikueue`, and then the modules that it has added.
TELLING = """
import runpy, sys
before = set(sys.modules)
try:
    runpy.run_module("multikueue")
finally:
    print("\\nimported:", *set(sys.modules) - before)
"""


async def check(cli, words, allowed):
    async with cli.running(*words.split(), program=("-c", TELLING)) as process:
        out, err = await process.communicate()
    assert process.returncode == 0, (words, err)
    modules = out.decode().rpartition("imported:")[2].split()
    packages = {name.partition(".")[0] for name in modules if not name.startswith("_")}
    libraries = packages - sys.stdlib_module_names - {"multikueue", "cython_runtime"}
    assert "click" in libraries and libraries <= allowed, words
    assert [name for name in modules if SLOW.match(name)] == [], words
    return modules


async def test_help_imports_only_the_parser(offline):
    assert "asyncio" not in await check(offline, "--help", TO_PARSE)


async def test_a_small_command_imports_only_what_is_quick(cli, team, monkeypatch):
    await (await team.submit("first", 1)).until("Running")

    async def check_small(words):
        assert not NOT_IN_SMALL_ONES.intersection(await check(cli, words, TO_ASK)), words

    await check_small(f"submit {saved(job('second', cpu=64))}")
    reading = "get", "explain second", "logs first", "trace first", "top", "tree"
    await gather(*map(check_small, reading))
    await check(cli, "cancel second", TO_ASK)
    monkeypatch.setenv("_MULTIKUEUE_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", "multikueue logs f")
    monkeypatch.setenv("COMP_CWORD", "2")
    assert "http.client" in await check(cli, "", TO_ASK)
