"""The toy method's queries."""

from warehouse.queries.filters import WHERE_STUDY_TRAIT

PAIRS = f"SELECT trait, score FROM toy_pairs {WHERE_STUDY_TRAIT}"
