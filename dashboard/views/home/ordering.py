"""Filter and sort the home page's studies and findings."""

import pandas as pd

SORT_LABELS = {
    "evidence": "Strongest evidence",
    "p": "Smallest p-value",
    "recent": "Most recently computed",
    "title": "Study title",
    "problems": "Stale and failed first",
}


def filter_by_text(
    studies: pd.DataFrame, findings: pd.DataFrame, text: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the studies and the findings that contain every word of a text, in any case.

    Args:
        studies: Rows of `STUDIES`. One matches by its title and key, or by any of its findings.
        findings: Rows of `get_findings`. One matches by its study, trait and description.
        text: What the user typed.
    """
    words = text.lower().split()
    if not words:
        return studies, findings
    findings = findings[_contains_words(findings[["study", "title", "trait", "finding"]], words)]
    is_match = _contains_words(studies[["study", "title"]], words)
    return studies[is_match | studies["study"].isin(findings["study"])], findings


def _contains_words(columns: pd.DataFrame, words: list[str]) -> pd.Series:
    texts = pd.Series("", columns.index, "str")
    for name in columns:
        texts += " " + columns[name].astype("str").fillna("").str.lower()
    return pd.concat([texts.str.contains(word, regex=False) for word in words], axis=1).all(axis=1)


def sort_studies(studies: pd.DataFrame, findings: pd.DataFrame, order: str) -> pd.DataFrame:
    """Return the studies in an order. Ties keep their order, which is by title.

    Args:
        studies: Rows of `STUDIES`.
        findings: Their findings, with the strongest first.
        order: A key of `SORT_LABELS`.
    """
    if order == "title":
        return studies
    if order == "recent":
        priorities = studies["refreshed_at"]
    elif order == "problems":
        priorities = 2 * (studies["n_failed"] > 0) + (studies["n_stale"] > 0)
    else:
        strengths = findings["neglog10p"] if order == "p" else -findings.index.to_series()
        priorities = studies["study"].map(strengths.groupby(findings["study"]).max())
    return studies.loc[priorities.sort_values(ascending=False, kind="stable").index]


def sort_findings(findings: pd.DataFrame, studies: pd.DataFrame, order: str) -> pd.DataFrame:
    """Return the findings in an order.

    Args:
        findings: Rows of `get_findings`, with the strongest first.
        studies: Their studies, as `sort_studies` returns them.
        order: A key of `SORT_LABELS`.
    """
    if order == "evidence":
        return findings
    if order == "p":
        return findings.sort_values("neglog10p", ascending=False, kind="stable")
    ranks = pd.Series(range(len(studies)), studies["study"])
    return findings.sort_values("study", key=lambda keys: keys.map(ranks), kind="stable")
