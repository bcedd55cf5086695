"""Two users of one shared dashboard, with a real OpenID provider behind a real HTTPS proxy."""

import gzip
from urllib.parse import urlencode

from playwright.sync_api import expect

from testing.browser import open_browser_page, wait_for_menu
from testing.deployment import deploy_dashboard

ANA, BEN = "ana@lab.example", "ben@lab.example"
COUNT_QUERY = "SELECT DISTINCT study FROM associations ORDER BY study"


def enter_address(page, email):
    page.get_by_label("Email").fill(email)
    page.get_by_label("Email").press("Enter")


def download_file(page, button_name):
    """Click a download button, and return the file's URL and content."""
    with page.expect_download() as download:
        page.get_by_role("button", name=button_name).click()
    return download.value.url, download.value.path().read_bytes()


def test_each_signed_in_user_sees_only_their_studies(published, tmp_path, require_program):
    published.add_simulated_study(
        "embargoed", seed=1, title="Unpublished trial", access=[ANA], iform=None
    )
    assert published.refresh_without_dagster("embargoed") == []
    with (
        deploy_dashboard(
            published, tmp_path / "servers", require_program, allow=["@lab.example"]
        ) as deployment,
        open_browser_page(require_program) as blank_page,
    ):
        url, browser = deployment.url, blank_page.context.browser
        ana, ben = (browser.new_context(ignore_https_errors=True).new_page() for _ in range(2))
        for page in (ana, ben):
            page.context.set_default_timeout(120_000)
        console_url = f"{url}/sql?{urlencode({'q': COUNT_QUERY})}"

        # Two tabs start to sign in before either finishes, and the first has a long link.
        long_url = f"{console_url}+--{'x' * 6000}"
        ana.goto(long_url)
        second_tab = ana.context.new_page()
        second_tab.goto(f"{url}/?search=unpublished")
        enter_address(ana, ANA)
        expect(ana.get_by_text("2 rows.")).to_be_visible()
        assert ana.url == long_url
        enter_address(second_tab, ANA)
        expect(second_tab.get_by_role("link", name="Unpublished trial · study")).to_be_visible()
        download_url, content = download_file(ana, "CSV")
        assert content == b"study\nembargoed\none\n"
        (cookie,) = (item for item in ana.context.cookies(url) if item["name"] == "interloci")
        assert (cookie["secure"], cookie["httpOnly"]) == (True, True)

        # A refusal names the address, and offers another account though the provider has a session.
        ben.goto(long_url)
        enter_address(ben, "eve@other.example")
        expect(ben.get_by_text("eve@other.example is not on")).to_be_visible()
        ben.get_by_role("link", name="Use another account").click()
        enter_address(ben, BEN)

        # Ana's identical query and search are in the server's caches by now.
        expect(ben.get_by_text("1 row.")).to_be_visible()
        assert download_file(ben, "CSV")[1] == b"study\none\n"
        assert ben.request.get(download_url).status == 403
        ben.goto(f"{url}/?search=unpublished")
        wait_for_menu(ben)
        expect(ben.get_by_text("No name matches this search")).to_be_visible()
        expect(ben.get_by_text("Unpublished trial")).to_have_count(0)
        expect(ben.get_by_text(BEN)).to_be_visible()
        ben.goto(f"{url}/trait?study=embargoed&trait=height")
        expect(ben.get_by_text("There is no study “embargoed”")).to_be_visible()
        second_tab.goto(ben.url)
        assert gzip.decompress(download_file(second_tab, "GWAS-SSF")[1]).count(b"\n") == 121
        second_tab.close()

        # Removing Ana from the study file takes effect in her open tab, without a refresh.
        published.edit_study("embargoed", access=["@partner.example"])
        assert ana.request.get(download_url).status == 403
        ana.get_by_role("button", name="Run").click()
        expect(ana.get_by_text("1 row.")).to_be_visible()

        ana.get_by_role("link", name="Sign out").click()
        ana.get_by_role("link", name="Sign in").click()
        expect(ana.get_by_label("Email")).to_be_visible()

        # An open tab whose session has ended says so, and returns to the same view.
        ben.goto(console_url)
        expect(ben.get_by_text("1 row.")).to_be_visible()
        copied_session = browser.new_context(ignore_https_errors=True)
        copied_session.add_cookies(ben.context.cookies(url))
        copied_session.request.get(f"{url}/sign-out")
        ben.get_by_role("button", name="Run").click()
        expect(ben.get_by_text("Your session has expired")).to_be_visible()
        ben.get_by_role("link", name="Sign in again").click()
        expect(ben.get_by_text("1 row.")).to_be_visible()

        (published.root / "interloci.yaml").write_text("dashboard: [")
        assert [ben.request.get(url).status for _ in range(2)] == [403, 403]
    log = deployment.log_path.read_text()
    assert log.count("interloci.yaml, line 1: not valid YAML") == 1
    assert "Traceback" not in log
