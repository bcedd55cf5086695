"""Extract the examples from the documentation."""

import re
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parents[1]
PAGES = [*sorted(REPOSITORY_ROOT.glob("*.md")), *sorted(REPOSITORY_ROOT.glob("docs/*.md"))]


def find_code_blocks(language, pages=PAGES):
    """Return each fenced block of `language` in `pages`, as a pair of its page and its code."""
    pattern = re.compile(rf"```{language}\n(.*?)```", re.DOTALL)
    return [(page, code) for page in pages for code in pattern.findall(page.read_text())]
