"""A real browser's page, and the user's steps in it."""

from contextlib import asynccontextmanager

from playwright.async_api import expect
from yarl import URL

from multikueue.model.access.tokens import TOKEN
from tests.support.names import unique

TABS = ("Overview", "Jobs", "Capacity", "Cohorts", "Latency")


@asynccontextmanager
async def browsing(browser, home, failures, **options):
    """On leaving: no tab asked another origin for anything, or put anything on its console.

    `failures` are words of the errors that the test brings about.
    """
    asked, complaints = [], []
    async with await browser.new_context(ignore_https_errors=True, **options) as context:
        context.set_default_timeout(90_000)
        context.on("request", lambda request: asked.append(URL(request.url)))
        context.on("console", lambda message: complaints.append(message.text))
        context.on("weberror", lambda error: complaints.append(error.error.stack))
        yield await context.new_page()
    assert {url.origin() for url in asked if url.scheme != "file"} == {URL(home).origin()}
    assert [text for text in complaints if not any(word in text for word in failures)] == []


def admin_token(hub):
    return (hub.data_dir / "admin.token").read_text()


async def viewer_token(hub, namespace, lifetime="1h"):
    spec = {"role": "viewer", "namespaces": [namespace], "lifetime": lifetime}
    head = {"apiVersion": TOKEN.api_version, "kind": TOKEN.kind}
    body = head | {"metadata": {"name": unique("viewer")}, "spec": spec}
    return (await hub.client.create(TOKEN.path(), body))["status"]["token"]


async def sign_in(page, token):
    await page.get_by_label("Token").fill(token)
    await page.keyboard.press("Enter")


async def go_to(page, tab):
    """Returns once the view has all that it reads."""
    link = page.get_by_label("Views").get_by_role("link", name=tab)
    await link.click()
    await expect(link).to_have_attribute("aria-current", "page")
    await loaded(page)


async def loaded(page):
    await expect(page.get_by_role("status")).to_have_text("Live")
    await expect(page.locator("[aria-busy=true]")).to_have_count(0)


def panel(page, name):
    return page.get_by_role("region", name=name, exact=True)


def row(within, name):
    """The cells of the row that has this heading."""
    page = getattr(within, "page", within)
    heading = page.get_by_role("rowheader", name=name, exact=True)
    return within.get_by_role("row").filter(has=heading).get_by_role("cell")


def job_names(page):
    return page.locator("table.jobs tbody th")
