"""Cleaning and comparison of column names."""

import re

# The normalized names of a column of sample IDs, in order of preference.
SAMPLE_ID_NAMES = (
    *("iid", "sample", "sampleid", "samples", "samplename", "individual", "individualid"),
    *("eid", "id", "ind", "subject", "subjectid", "participant", "participantid"),
)


def normalize_name(name: str) -> str:
    """Remove letter case and punctuation, so that `Sample ID` and `sample_id` compare equal.

    Args:
        name: A column name or other label.
    """
    return re.sub(r"[\W_]", "", name.casefold())


def clean_header_cell(cell: str) -> str:
    """Replace control characters and runs of white space with single spaces.

    Args:
        cell: A column name as the file has it.
    """
    return " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", cell).split())
