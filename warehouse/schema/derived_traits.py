"""The samples that did or did not get a trait derived from curves or images."""

from warehouse.schema.base import PrivateTable, ResultTable, column, key
from warehouse.schema.descriptions import SAMPLE

_SECTION = "Study key of the method that derives the trait, such as `regle` or `lv_mass`."


class DerivedCounts(ResultTable, table=True):
    """The number of samples whose curves or scans had each outcome."""

    __tablename__ = "derived_counts"

    section: str = key(_SECTION)
    outcome: str = key("`kept`, `segmented by the network`, or the reason why there is no value.")
    n: int = column("Number of samples.")


class Rejections(PrivateTable, table=True):
    """The samples whose curves or scan gave no trait value."""

    section: str = key(_SECTION)
    sample: str = key(SAMPLE)
    reason: str = column("Reason for rejection.")
