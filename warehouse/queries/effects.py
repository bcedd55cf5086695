"""Queries of the units and scales of effects."""

# Every trait's kind, the scale of its scan, and its unit if the study file declares it. The unit
# `converted_unit` applies after `trait_scales.factor`, as in a meta-analysis. Log odds and
# standard deviations are not converted.
TRAIT_UNITS = """
    SELECT study, trait, kind, scans.scale, CASE WHEN trait_scales.factor = 1 THEN unit END AS unit,
           unit AS converted_unit, coalesce(sign, 1) AS sign,
           if(kind = 'binary' OR scans.scale = 'rank_normal', 1, coalesce(factor, 1)) AS factor,
           lower(coalesce(alias, trait)) AS trait_key
    FROM traits LEFT JOIN scans USING (study, trait) LEFT JOIN trait_scales USING (study, trait)
    LEFT JOIN trait_aliases USING (study, trait)
"""
