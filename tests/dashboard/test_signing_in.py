"""The ways into the page, what each shows, and what happens when one is lost."""

import asyncio
import os
import re
import sys
from asyncio.subprocess import PIPE
from pathlib import Path

import aiohttp
import pytest
from playwright.async_api import expect
from yarl import URL

from multikueue.dispatch.reports.job_reports import JOB_SUMMARY
from multikueue.model.access.tokens import TOKEN, name_in_token
from multikueue.model.resources import CONFIG_MAP
from tests.dashboard.browsing import (
    TABS,
    admin_token,
    go_to,
    job_names,
    panel,
    row,
    sign_in,
    viewer_token,
)
from tests.hub.builders import queue
from tests.support.names import unique
from tests.support.waiting import until


async def test_a_team_sees_its_own_jobs_and_counts_alone(fleet, visit):
    cohort = unique("cohort")
    ours, theirs = [await fleet.team(queue(1, cohortName=cohort), wait=False) for _ in range(2)]
    for team, names in ((ours, ["ours"]), (theirs, ["secret-1", "secret-2"])):
        for name in names:
            await team.submit(name)
    tokens = [await viewer_token(fleet.hub, team.name) for team in (ours, theirs)]

    page, answers = await visit("#/jobs", tokens[0], failures=["403"]), []
    page.on("requestfinished", lambda request: answers.append(request))
    await expect(job_names(page)).to_have_text([f"{ours.name}/ours"])
    await expect(page.get_by_label("Namespace").locator("option")).to_have_count(2)
    for tab in reversed(TABS):
        await go_to(page, tab)
    await expect(page.get_by_role("link", name="Waiting 1")).to_be_visible()
    await expect(row(panel(page, "Cohorts"), ours.name).nth(1)).to_have_text("1")
    heard = "".join([await (await request.response()).text() for request in list(answers)])
    assert ours.name in heard and not re.search(rf"{theirs.name}\b|secret", heard)

    home = page.url.partition("#")[0]
    await page.goto(f"{home}#/jobs/{theirs.name}/secret-1")
    await expect(page.get_by_role("main")).to_contain_text("cannot get")

    await go_to(page, "Jobs")
    await page.get_by_role("button", name="Sign out").click()
    await sign_in(page, tokens[1])
    await expect(job_names(page)).to_have_text([f"{theirs.name}/secret-{n}" for n in (2, 1)])
    await expect(page.get_by_role("link", name="All 2")).to_be_visible()


@pytest.mark.long
async def test_it_says_when_the_token_or_the_hub_is_gone_and_recovers(fleet, visit):
    team = await fleet.team(0, wait=False)
    await team.submit("before")
    token = await viewer_token(fleet.hub, team.name)
    page = await visit("#/jobs?state=Waiting", "mistyped", failures=["401", "503", "net::"])
    await expect(page.get_by_role("alert")).to_contain_text("not one of this hub's")
    await sign_in(page, f" {token} ")
    await expect(job_names(page)).to_have_count(1)
    assert await page.evaluate("[localStorage.length, document.cookie]") == [0, ""]

    other = await page.context.new_page()
    await other.goto(page.url)
    await expect(other.get_by_text(name_in_token(token))).to_be_visible()
    await other.close()

    await fleet.hub.process.stop()
    await expect(page.get_by_role("alert")).to_contain_text("The hub is unavailable")
    await expect(job_names(page)).to_have_count(1)
    await fleet.hub.process.start()
    await team.submit("after")
    await expect(job_names(page)).to_have_count(2)
    await expect(page.get_by_role("alert")).to_be_empty()

    await page.get_by_role("button", name="Sign out").click()
    await sign_in(page, await viewer_token(fleet.hub, team.name, "1s"))
    await expect(page.get_by_role("alert")).to_contain_text("expired")
    await expect(job_names(page)).to_have_count(0)
    await sign_in(page, token)
    await expect(page.get_by_role("link", name="Waiting 2")).to_have_attribute(
        "aria-current", "true"
    )


async def test_the_command_signs_a_browser_in_and_keeps_the_token_to_itself(fleet, visit, tmp_path):
    team = await fleet.team(0, wait=False)
    await team.submit("mine")
    kubeconfig, opened = tmp_path / "kubeconfig", tmp_path / "opened"

    def hold(token):
        kubeconfig.write_text(
            fleet.hub.kubeconfig.read_text().replace(admin_token(fleet.hub), token)
        )

    hold(token := await viewer_token(fleet.hub, team.name))
    (opener := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$@" > {opened}\n')
    opener.chmod(0o700)
    argv = sys.executable, "-m", "multikueue", "dashboard", "--kubeconfig", kubeconfig
    command = await asyncio.create_subprocess_exec(
        *argv, stdout=PIPE, env=os.environ | {"BROWSER": str(opener)}
    )
    try:
        link = (await command.stdout.readline()).decode().strip()
        home, key = link.split("#token=")
        arguments = (await until(lambda: opened.exists() and opened.read_text())).strip()
        assert key not in arguments and token not in link
        assert Path(URL(arguments).path).parent.stat().st_mode & 0o077 == 0

        page = await visit(link=arguments, home=home, failures=["503"])
        await expect(job_names(page)).to_have_text([f"{team.name}/mine"])
        assert page.url == f"{home}#/"
        await page.get_by_role("link", name="/mine").click()
        await expect(panel(page, "Details")).to_contain_text("Trace ID")
        await expect(panel(page, "Labels")).to_contain_text("queue-name")

        async with aiohttp.ClientSession(URL(home).origin()) as http:

            async def status(method, path, key):
                async with http.request(
                    method, path, headers={"Authorization": f"Bearer {key}"}
                ) as answer:
                    return answer.status

            mine = JOB_SUMMARY.path(team.name, "mine.job")
            assert [await status("GET", mine, each) for each in (key, "", token)] == [200, 401, 401]
            assert await status("GET", CONFIG_MAP.path(team.name), key) == 403
            assert await status("DELETE", mine, key) == 403

        await fleet.hub.client.delete(TOKEN.path("", name_in_token(token)))
        await expect(page.get_by_role("alert")).to_contain_text(f"credentials in {kubeconfig}")
        hold(await viewer_token(fleet.hub, team.name))
        await expect(page.get_by_role("alert")).to_be_empty()
    finally:
        command.terminate()
        await command.communicate()
