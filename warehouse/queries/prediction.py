"""Queries of the accuracy of genomic prediction."""

from warehouse.queries.filters import WHERE_STUDY_TRAIT

TRAIT_PRIORITY = """
    SELECT trait, 1 + max(r) AS priority FROM prediction_accuracy WHERE study = $study
    GROUP BY trait
"""
ACCURACY = """
    SELECT * EXCLUDE (run_id) FROM prediction_accuracy WHERE study = $study
    ORDER BY max(r) OVER (PARTITION BY trait) DESC, trait, scheme DESC
"""
ACCURACY_BY_FAMILY = f"""
    SELECT * EXCLUDE (run_id) FROM prediction_families {WHERE_STUDY_TRAIT}
    ORDER BY max(r) OVER (PARTITION BY family) DESC, family, scheme DESC
"""
