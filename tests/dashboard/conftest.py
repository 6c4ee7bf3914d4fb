import os
import shutil
from contextlib import AsyncExitStack

import pytest
from playwright.async_api import async_playwright, expect

from tests.dashboard.browsing import admin_token, browsing, sign_in
from tests.hub import fleet_fixtures

workers, fleet = fleet_fixtures.workers, fleet_fixtures.fleet
hub = fleet_fixtures.hub_for_each("package")

_NO_CALLS_HOME = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)


@pytest.fixture(scope="package")
async def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("the dashboard's tests need `chromium` on PATH")
    expect.set_options(timeout=90_000)
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=chromium, args=_NO_CALLS_HOME) as browser,
    ):
        yield browser


@pytest.fixture
async def visit(browser, fleet):
    """`await visit("#/jobs")` is a page in a browser of its own, signed in with the `token`.

    With a `link` that leads to another `home`, it only opens that.
    """
    async with AsyncExitStack() as stack:

        async def visit(route="", token=None, *, link=None, home=None, failures=(), **options):
            home = home or f"{fleet.hub.client.server}/dashboard/"
            page = await stack.enter_async_context(browsing(browser, home, failures, **options))
            await page.goto(link or home + route)
            if not link:
                await sign_in(page, token or admin_token(fleet.hub))
            return page

        yield visit
