"""The self-contained pages that the server shows to a user who is not admitted."""

from html import escape

from starlette.responses import HTMLResponse, RedirectResponse, Response

_MAX_LOCATION_LENGTH = 2000  # nginx's default buffer for all response headers is 4 kB.
_HEADERS = {"Cache-Control": "no-store"}
_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<title>Interloci</title>{head}
<body style="font: 1rem/1.5 system-ui, sans-serif; max-width: 34rem; margin: 18vh auto 0;
padding: 0 1rem">{body}</body></html>"""


def build_notice(
    status_code: int, heading: str, text: str, link: tuple[str, str] | None = None
) -> Response:
    """Return a page with a message. Every argument is escaped.

    Args:
        status_code: The HTTP status.
        heading: What happened.
        text: The cause or the remedy.
        link: The label and the URL of the next step.
    """
    body = f'<h1 style="font-size: 1.5rem">{escape(heading)}</h1><p>{escape(text)}</p>'
    if link:
        label, url = link
        body += f'<p><a href="{escape(url)}">{escape(label)}</a></p>'
    return HTMLResponse(_PAGE.format(head="", body=body), status_code, _HEADERS)


def build_redirect(url: str) -> Response:
    """Return a redirect. A URL that a proxy could reject as a header is sent in the body.

    Args:
        url: An absolute URL.
    """
    if len(url) <= _MAX_LOCATION_LENGTH:
        return RedirectResponse(url, 302, _HEADERS)
    head = f'<meta http-equiv="refresh" content="0; url={escape(url)}">'
    return HTMLResponse(_PAGE.format(head=head, body=""), headers=_HEADERS)
