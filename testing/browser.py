"""Drive a running dashboard in Chromium, with Playwright."""

from contextlib import contextmanager
from urllib.parse import urlencode

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)

_HEADINGS = ".il-title, .il-callout"
IS_RENDERED_SCRIPT = """() =>
    document.querySelector('.stApp[data-test-script-state=notRunning]')
    && !window.isAwaitingRerun
    && !document.querySelector('[data-stale=true], [data-testid=stSkeleton], script[data-view]')
    && [...document.querySelectorAll('a')].some(link => link.textContent.includes('Ask in SQL'))
    && [...document.querySelectorAll('.stPlotlyChart')].every(
        chart => chart.querySelector('.main-svg'))
"""
_HIGHEST_POINT_SCRIPT = """chart => {
    const box = chart.getBoundingClientRect();
    const points = chart._fullData.filter(trace => trace.customdata).flatMap(trace => {
        const [xAxis, yAxis] = [trace.xaxis, trace.yaxis].map(
            name => chart._fullLayout[`${name[0]}axis${name.slice(1)}`]);
        return Array.from(trace.x, (x, index) => [
            box.x + xAxis._offset + xAxis.d2p(x),
            box.y + yAxis._offset + yAxis.d2p(trace.y[index]),
        ]).filter((_, index) => trace.customdata[index][0] !== '');
    });
    return points.reduce((highest, point) => point[1] < highest[1] ? point : highest);
}"""
_SCROLL_AND_SETTLE_SCRIPT = """element => new Promise(resolve => {
    element.scrollIntoView({block: 'center', behavior: 'instant'});
    requestAnimationFrame(() => requestAnimationFrame(resolve));
})"""
NAVIGATE_SCRIPT = """url => {
    history.pushState(null, '', url);
    dispatchEvent(new PopStateEvent('popstate'));
}"""
# React can render the start and the end of a short rerun together, so that the script's state never
# changes. New text under a new URL then shows the rerun.
WATCH_RERUN_SCRIPT = """selector => {
    const readText = () => Array.from(
        document.querySelectorAll(selector), element => element.textContent).join();
    const [url, text] = [location.href, readText()];
    window.isAwaitingRerun = true;
    new MutationObserver((records, observer) => {
        const hasStateChanged = records.some(record => record.type === 'attributes');
        if (hasStateChanged || (location.href !== url && readText() !== text)) {
            window.isAwaitingRerun = false;
            observer.disconnect();
        }
    }).observe(document.querySelector('.stApp'), {
        attributeFilter: ['data-test-script-state'], childList: true, subtree: true,
    });
}"""


@contextmanager
def open_browser_page(find_program):
    """Launch Chromium, and yield a new page.

    Args:
        find_program: The `require_program` fixture, which skips the test without Chromium.
    """
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_program("chromium"))
        yield browser.new_context(viewport={"width": 1400, "height": 1800}).new_page()


def wait_for_menu(page):
    """Wait until a page has rendered. The sidebar's links are its last elements.

    Args:
        page: A Playwright page that is loading the dashboard.
    """
    expect(page.get_by_role("link", name="Ask in SQL")).to_be_visible()


def wait_until_rendered(page):
    """Wait until the script has finished for the current URL, and each plot is drawn."""
    page.wait_for_function(IS_RENDERED_SCRIPT, polling=30, timeout=60_000)


def open_in_app(page, url_path="", **parameters):
    """Open a URL as Back does, without reloading the application, and wait until it is rendered."""
    with expect_rerun(page):
        page.evaluate(NAVIGATE_SCRIPT, f"/{url_path}?{urlencode(parameters)}".removesuffix("?"))
    return page


@contextmanager
def expect_rerun(page, selector=_HEADINGS):
    """Wait, on exit, until the block has caused a rerun and the resulting page is rendered.

    Args:
        page: A Playwright page.
        selector: The elements whose text, once the URL has changed, only a rerun can change.
    """
    page.evaluate(WATCH_RERUN_SCRIPT, selector)
    yield
    wait_until_rendered(page)


@contextmanager
def browse_dashboard(driver, find_program):
    """Serve a workspace's dashboard, and on exit assert that no request went to another origin.

    Args:
        driver: The workspace to serve.
        find_program: The `require_program` fixture.

    Yields:
        A function of a URL path and query parameters, which opens that page and returns it.
        Only its first call loads the application.
    """
    with driver.run_server("dashboard") as (_, port), open_browser_page(find_program) as page:
        base_url = f"http://127.0.0.1:{port}/"
        requested_urls = []
        page.on("request", lambda request: requested_urls.append(request.url))

        def visit_page(url_path="", **parameters):
            if page.url.startswith(base_url):
                return open_in_app(page, url_path, **parameters)
            page.goto(f"{base_url}{url_path}?{urlencode(parameters)}")
            wait_until_rendered(page)
            return page

        yield visit_page
        local_prefixes = (base_url, "blob:", "data:")
        assert [url for url in requested_urls if not url.startswith(local_prefixes)] == []


def click_row(page, table, row_index=0):
    """Click the 0-based `row_index` of the table with the locator `table`."""
    table.evaluate("element => element.scrollIntoView({block: 'center'})")
    expect(table.locator("canvas").first).to_be_visible()
    box = table.bounding_box()
    page.mouse.click(box["x"] + 40, box["y"] + 55 + 35 * row_index, delay=100)


def click_highest_point(page, chart):
    """Click the highest point with `customdata` in the Plotly figure with the locator `chart`."""
    chart.evaluate("element => element.scrollIntoView({block: 'center'})")
    x, y = chart.evaluate(_HIGHEST_POINT_SCRIPT)
    page.mouse.move(x, y)
    page.wait_for_function("chart => chart._hoverdata?.length", arg=chart.element_handle())
    page.mouse.click(x, y)


def choose_other_option(page, select_box):
    """Select an option other than the current one, and return its text, or None if it has none."""
    current = select_box.input_value()
    # A scroll event closes the list, and the browser sends it in the frame after the scrolling.
    select_box.evaluate(_SCROLL_AND_SETTLE_SCRIPT)
    select_box.click()
    options = page.get_by_role("option")
    expect(options.first).to_be_visible()
    for text in options.all_inner_texts():
        if text != current:
            with expect_rerun(page, "[data-testid=stMain]"):  # Only the rerun changes the URL.
                page.get_by_role("option", name=text, exact=True).first.click()
            return text
    page.keyboard.press("Escape")
    return None
