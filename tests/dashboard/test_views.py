"""Each view in real Chromium, on a real hub over the sandbox's workers."""

import re

import pytest
from playwright.async_api import Error, expect
from yarl import URL

from multikueue.dispatch.reports.fleet_reports import FLEET
from multikueue.model.resources import MULTIKUEUE_CLUSTER
from multikueue.sandbox.nodes.script import RUN_SECONDS
from tests.dashboard.browsing import TABS, go_to, job_names, loaded, panel, row
from tests.hub.builders import queue
from tests.hub.checked_fleet import HUB
from tests.support.names import unique

HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>&amp;"


def h100s(count, **spec):
    return queue(gpus={"h100": count}, **spec)


async def test_every_view_shows_the_fleet_and_follows_it(fleet, visit):
    cohort = unique("cohort")
    lender = await fleet.team(h100s(2, cohortName=cohort))
    team = await fleet.team(h100s(1, cohortName=cohort), gke=queue(gpus={"a3-high": 4}))
    first = await team.submit("first", gpus=2)
    await first.running_pods()
    second = await team.submit("second", gpus=2)
    await second.until("Waiting", saying="leaves 1 free")

    page = await visit()
    await expect(page.get_by_role("link", name="Running 1")).to_be_visible()
    await expect(panel(page, "Cluster gke")).to_contain_text(
        re.compile(r"1 job.*Ready.*h100.*2 / 20")
    )
    await expect(panel(page, "All clusters")).to_contain_text("3 of 3 ready")
    waits = row(panel(page, "Waiting longest"), f"{team.name}/second")
    await expect(waits).to_contain_text(["Waiting", "2 GPU", f"Cohort {cohort} leaves 1 free"])

    await go_to(page, "Capacity")
    await expect(row(page, "gke")).to_have_text(
        ["Ready", "1", "a3-high", "h100", "20", "2", "18", ""]
    )

    await go_to(page, "Cohorts")
    await page.get_by_role("link", name=cohort).click()
    await expect(page.get_by_role("rowheader").first).to_have_text(cohort)
    await expect(row(page, team.name)).to_have_text(["1", "1", "1", "333", "2 / 1+1 borrowed"])
    await expect(row(page, lender.name).last).to_have_text("0 / 2")
    await expect(row(page, cohort).last).to_have_text("2 / 3")

    await page.get_by_role("link", name=team.name, exact=True).click()
    await expect(job_names(page)).to_have_text([f"{team.name}/second", f"{team.name}/first"])
    await page.get_by_role("link", name="/second").click()
    why = panel(page, "Why it waits")
    await expect(why).to_contain_text(f"Number 1 in line in ClusterQueue {team.name}")
    await expect(why).to_contain_text(f"held by {team.name} (2)")
    await expect(row(why, "gke").first).to_have_text("Fits")
    await expect(row(why, "aks").first).to_have_text("Never")

    await first.finish()
    await expect(panel(page, "Attempts")).to_contain_text("Attempt 1 on gkeRunning")
    stages = ["queue", "prepare", "commit", "start", "admit", "pods", "run"]
    await expect(panel(page, "Attempts").get_by_role("rowheader")).to_have_text(stages)
    await expect(panel(page, "Logs")).to_contain_text("simulated pod started on")
    await expect(why).to_have_count(0)

    await go_to(page, "Latency")
    await expect(page.get_by_role("img", name="Dispatch latency over time")).to_be_visible()
    stages = (await fleet.hub.client.get(FLEET.path("", "default", "latency")))["stages"]
    [jobs] = (s["count"] for s in stages if (s["stage"], s["cluster"]) == ("dispatch", "gke"))
    await expect(row(panel(page, "Dispatch by cluster"), "gke").first).to_have_text(str(jobs))
    await page.go_back()
    await expect(page).to_have_title("second · multikueue")


async def test_jobs_are_searched_filtered_and_paged_by_keyboard(fleet, visit):
    team = await fleet.team(0, wait=False)
    sweep = [await team.submit(f"sweep-{n}", marks={"seed": f"s{n % 2}"}) for n in range(52)]
    held = await team.submit("held")
    await fleet.hub.client.patch(held.path, {"spec": {"suspend": True}})

    def named(*names):
        return expect(job_names(page)).to_have_text([f"{team.name}/{name}" for name in names])

    page = await visit(f"#/jobs?namespace={team.name}")
    await expect(job_names(page)).to_have_count(50)
    await page.get_by_role("link", name="Next page").press("Enter")
    await named("sweep-2", "sweep-1", "sweep-0")
    await page.keyboard.press("/")
    await page.keyboard.type("SWEEP-5 seed=s1")
    await named("sweep-51", "sweep-5")
    await page.reload()
    await expect(page.get_by_label("Search jobs")).to_have_value("SWEEP-5 seed=s1")
    await page.get_by_role("link", name="Oldest").press("Enter")
    await named("sweep-5", "sweep-51")

    await (focused := page.get_by_role("link", name="/sweep-51")).focus()
    await sweep[5].delete()
    await named("sweep-51")
    await expect(focused).to_be_focused()

    await page.get_by_label("Search jobs").fill("")
    await expect(page.get_by_role("link", name="Waiting 51")).to_be_visible()
    await page.get_by_role("link", name="Suspended 1").press("Enter")
    await named("held")
    await page.get_by_label("Cluster", exact=True).select_option("gke")
    await expect(page.get_by_text("No job matches.")).to_be_visible()
    await page.get_by_label("Cluster", exact=True).select_option(label="All clusters")
    await named("held")


async def test_hostile_text_stays_text_and_fits_a_narrow_dark_window(fleet, visit):
    team = await fleet.team(1, gke=1)
    notes = {"note": HOSTILE + "x" * 300}
    # Its worker refuses the unknown field, and quotes it.
    refused = await team.submit("w" * 63, notes=notes, pod={HOSTILE: 1})
    loud = await team.submit("loud", pod_notes={RUN_SECONDS: "<b>bold</b><img src=x>"})
    await loud.until("Failed")
    keyless = {"kubeConfig": {"locationType": "Path", "location": HOSTILE}}
    await fleet.create(HUB, MULTIKUEUE_CLUSTER, "odd", {"clusterSource": keyless})

    page = await visit(
        viewport={"width": 360, "height": 700}, color_scheme="dark", failures=["404", "TrustedHTML"]
    )

    async def check(text=""):
        await expect(page.get_by_role("main")).to_contain_text(text)
        await loaded(page)
        await expect(page.locator("main :is(img, script), pre *")).to_have_count(0)
        assert await page.evaluate("document.documentElement.scrollWidth") == 360

    await expect(panel(page, "Cluster odd")).to_contain_text("Unavailable")
    await check(HOSTILE)
    for tab in reversed(TABS[1:]):
        await go_to(page, tab)
        await check()
    await expect(row(page, f"{team.name}/{'w' * 63}").last).to_contain_text(HOSTILE)
    await page.get_by_role("link", name="w" * 63).click()
    await check(notes["note"])
    await refused.delete()
    await expect(page.get_by_role("main")).to_contain_text("not found")
    home = page.url.partition("#")[0]
    await page.goto(f"{home}#/jobs/{team.name}/loud")
    await expect(page.locator("pre")).to_contain_text("<b>bold</b><img src=x>")
    await check()
    await page.goto(f"{home}#{URL('/jobs').with_query(clusterQueue=HOSTILE, search=HOSTILE)}")
    await check(HOSTILE)
    await page.goto(f"{home}#/jobs/../{HOSTILE}")
    await check("No job can have that name.")

    await expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 22)")
    with pytest.raises(Error, match="TrustedHTML"):
        await page.evaluate("document.body.innerHTML = '<b>'")


async def test_a_failed_attempt_shows_its_node_its_exit_code_and_the_end_of_its_log(fleet, visit):
    team = await fleet.team(gke=1)
    job = await team.submit(seconds=0.1, exit_code=3)
    page = await visit(f"#/jobs/{team.name}/{job.name}")
    log = page.get_by_role("region", name="End of the log of attempt 1")
    await expect(log).to_contain_text("exited with code 3")
    node = (await job.explain())["attempts"][0]["remains"]["node"]
    await expect(page.locator(".attempt .facts")).to_contain_text(f"Node{node}Exit code3")
