"""The comparison of recorded sex with the genotypes."""

from warehouse.schema.base import PrivateTable, key
from warehouse.schema.descriptions import SAMPLE


class SexMismatches(PrivateTable, table=True):
    """The samples whose recorded sex contradicts their genotypes on the X (or Z) chromosome."""

    __tablename__ = "sex_mismatches"

    sample: str = key(SAMPLE)
