"""Normalization of gene IDs and symbols, and detection of symbols that became dates."""

import pandas as pd

from pipelines.readers.files import InputFile

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE_PATTERN = (
    rf"(?i)\d\d?[-. /]{_MONTH}(?:[-. /]\d+)?|{_MONTH}[-. /]\d\d|\d{{4}}-\d\d-\d\d.*|\d\d?/\d\d?/\d+"
)
_VERSIONED_ENSEMBL_ID = r"^(?:gene:)?(ENS[A-Z]*G\d+)(?:\.\d+(?:_\d+)?(?:_PAR_Y)?)?$"


def strip_ensembl_versions(names: pd.Series) -> pd.Series:
    """Reduce Ensembl gene IDs to their stable form.

    Args:
        names: Gene IDs or symbols. Other names are unchanged, since a final `.1` may be part of
            them.
    """
    return names.str.replace(_VERSIONED_ENSEMBL_ID, r"\1", regex=True)


def normalize_gene_names(names: pd.Series) -> pd.Series:
    """Convert names to the form in which they are compared: upper case, with no Ensembl version.

    Args:
        names: Gene IDs or symbols.
    """
    return strip_ensembl_versions(names.astype("str").str.upper())


def find_date_like_names(names: pd.Series) -> pd.Series:
    """Mark the names that a spreadsheet converted to dates, such as `2-Sep` for SEPT2.

    Args:
        names: Gene IDs or symbols, which may be missing.
    """
    return names.str.fullmatch(_DATE_PATTERN, na=False)


def require_no_date_like_names(file: InputFile, names: pd.Series) -> None:
    """Check that a spreadsheet has not converted any gene name to a date.

    Args:
        file: The source of the names, for the message.
        names: The names that identify the genes.

    Raises:
        InterlociError: If a name is a date.
    """
    dates = names[find_date_like_names(names)]
    if len(dates):
        raise file.make_error(
            f"{len(dates):,} gene names, such as `{dates.iloc[0]}`, were turned into "
            "dates by a spreadsheet. Export them again as text, or add a column of stable IDs."
        )
