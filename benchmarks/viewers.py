"""Time the dashboard's pages in Chromium, for `benchmarks.large`.

`python -m benchmarks.viewers WORKSPACE` times the same kinds of page in any refreshed workspace.
"""

import asyncio
import shutil
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from itertools import cycle, islice
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
from playwright.async_api import BrowserContext, Page, async_playwright

from testing.browser import IS_RENDERED_SCRIPT, NAVIGATE_SCRIPT, WATCH_RERUN_SCRIPT
from testing.workspace import WorkspaceDriver

_TIMEOUT_MS = 300_000
# Records the seconds from the start of a page load to its WebSocket, and to the first message.
_RECORD_SESSION_SCRIPT = """window.WebSocket = class extends WebSocket {
    constructor(...parameters) {
        super(...parameters);
        window.sessionSeconds = [performance.now() / 1000];
        this.addEventListener(
            'message', () => sessionSeconds.push(performance.now() / 1000), {once: true});
    }
}"""
_PAUSE_SECONDS = 3  # between one viewer's pages
_ERROR_SELECTOR = ".il-bad.il-callout, [data-testid=stException]"


@asynccontextmanager
async def _open_browser() -> AsyncIterator[BrowserContext]:
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield await browser.new_context(viewport={"width": 1400, "height": 1000})


async def _render_page(page: Page, port: int, path: str, *, in_app: bool = False) -> None:
    """Navigate to `path`, without a reload if `in_app`, and wait until the page is rendered."""
    url = f"http://127.0.0.1:{port}/{path}"
    if in_app:
        await page.evaluate(WATCH_RERUN_SCRIPT)
        await page.evaluate(NAVIGATE_SCRIPT, url)
    else:
        await page.goto(url, timeout=_TIMEOUT_MS)
    await page.wait_for_function(IS_RENDERED_SCRIPT, polling=20, timeout=_TIMEOUT_MS)


async def _count_errors(page: Page) -> int:
    return await page.locator(_ERROR_SELECTOR).count()


def time_pages(port: int, paths: list[str]) -> dict[str, list[float]]:
    """Time the first half of the pages by in-app navigation, and the rest by loading their URL.

    Args:
        port: The dashboard's port on the loopback interface.
        paths: The pages' URL paths, with their query strings.

    Returns:
        The seconds until each page is rendered, by the kind of navigation.
    """

    async def time_all_pages() -> dict[str, list[float]]:
        timings: dict[str, list[float]] = {"from a link": [], "by URL": []}
        async with _open_browser() as context:
            page = await context.new_page()
            await page.add_init_script(_RECORD_SESSION_SCRIPT)
            for path in ("", "variant", "window"):  # warms the server's imports and the cache
                await _render_page(page, port, path)
            for index, path in enumerate(paths):
                in_app = index < len(paths) // 2
                start = time.perf_counter()
                await _render_page(page, port, path, in_app=in_app)
                seconds = time.perf_counter() - start
                assert await _count_errors(page) == 0, f"The page {path} shows an error."
                phases = [] if in_app else await page.evaluate("sessionSeconds")
                print(*(f"{value:.2f}" for value in (*phases, seconds)), path, file=sys.stderr)
                timings["from a link" if in_app else "by URL"].append(seconds)
        return timings

    return asyncio.run(time_all_pages())


def browse_during_refresh(
    port: int, paths: list[str], refresh: Callable[[], object], *, viewer_count: int
) -> tuple[int, int]:
    """Browse the dashboard in several concurrent sessions until a refresh ends.

    Args:
        port: The dashboard's port on the loopback interface.
        paths: The URL paths that each session cycles through, from a different offset.
        refresh: Runs the refresh, and returns when it has ended.
        viewer_count: The number of sessions.

    Returns:
        The number of pages rendered, and the number of errors that they showed.
    """
    error_counts: list[int] = []  # one per rendered page

    async def browse_pages(page: Page, offset: int, refresh_task: asyncio.Task) -> None:
        for path in islice(cycle(paths), offset, None):
            await _render_page(page, port, path, in_app=True)
            error_counts.append(await _count_errors(page))
            if refresh_task.done():
                return
            await asyncio.sleep(_PAUSE_SECONDS)

    async def run_sessions() -> None:
        async with _open_browser() as context:
            pages = [await context.new_page() for _ in range(viewer_count)]
            for page in pages:
                await _render_page(page, port, "published")
            refresh_task = asyncio.create_task(asyncio.to_thread(refresh))
            await asyncio.gather(
                *(browse_pages(page, offset, refresh_task) for offset, page in enumerate(pages))
            )
            await refresh_task

    asyncio.run(run_sessions())
    return len(error_counts), sum(error_counts)


def main() -> None:
    """Print the median and 95th percentile of page times, for the workspace in `sys.argv[1]`."""
    driver = WorkspaceDriver(Path(sys.argv[1]))
    query = """
        SELECT study, trait, lead_variant, nearest_gene FROM loci
        WHERE nearest_gene NOTNULL AND beta NOTNULL
        ORDER BY hash(study, trait, lead_variant) LIMIT 6
    """
    paths = [
        f"{url_path}?{urlencode(parameters)}"
        for study, trait, variant, gene in driver.query_rows(query)
        for url_path, parameters in [
            ("", {"search": variant}),
            ("variant", {"variant": variant}),
            ("window", {"variant": variant}),
            ("gene", {"gene": gene}),
            ("phenotype", {"trait": trait.lower()}),
            ("study", {"study": study}),
            ("trait", {"study": study, "trait": trait}),
            ("region", {"study": study, "trait": trait, "variant": variant}),
        ]
    ]
    with driver.run_server("dashboard", stdout=sys.stderr) as (_, port):
        for navigation, seconds in time_pages(port, paths).items():
            median, percentile_95 = np.quantile(seconds, [0.5, 0.95])
            print(
                f"Pages, {navigation}: median {median:.2f} s, 95th percentile {percentile_95:.2f} s"
            )


if __name__ == "__main__":
    main()
