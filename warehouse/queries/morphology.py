"""Queries of cell morphology under single and double gene knock-downs."""

from warehouse.publishing.evidence import FINDINGS_SQL

_WHERE_FEATURE = "WHERE study = $study AND cell_line = $line AND feature = $feature"
_SINGLES_FIRST = "ORDER BY contains(condition, '+'), condition"
_KEPT_FIRST = "ORDER BY outcome <> 'kept', outcome"

# The measured cell lines and features, with size features first.
LINES_AND_FEATURES = """
    SELECT DISTINCT cell_line, feature FROM cell_distributions WHERE study = $study
    ORDER BY NOT regexp_matches(feature, '(?i)^(diameter|size)'), feature
"""
# The feature's distribution in each condition.
DISTRIBUTIONS = f"FROM cell_distributions {_WHERE_FEATURE} {_SINGLES_FIRST}, value"
# Each condition's change in the median from the control.
EFFECTS = f"SELECT * EXCLUDE (run_id) FROM cell_effects {_WHERE_FEATURE} {_SINGLES_FIRST}"
# The same within each outlet.
OUTLET_EFFECTS = f"FROM cell_outlet_effects {_WHERE_FEATURE} {_SINGLES_FIRST}, outlet"
# Each double knock-down's test of additivity within each outlet.
OUTLET_INTERACTIONS = f"FROM cell_outlet_interactions {_WHERE_FEATURE} ORDER BY condition, outlet"
# The contrasts between cell lines that include this one.
LINE_CONTRASTS = f"""
    FROM cell_line_contrasts
    WHERE study = $study AND $line IN (cell_line, reference_line) AND feature = $feature
    {_SINGLES_FIRST}, cell_line, flow_rate
"""
# Each condition's change from the control at each quantile.
QUANTILE_EFFECTS = f"FROM cell_effect_quantiles {_WHERE_FEATURE} {_SINGLES_FIRST}, quantile"
# The hierarchical model's estimates.
POSTERIORS = f"FROM cell_posteriors {_WHERE_FEATURE} {_SINGLES_FIRST}"
# The median of each condition in each batch, and that of the batch's control.
POOL_MEDIANS = f"""
    SELECT *, max(median) FILTER (is_control) OVER (PARTITION BY batch, flow_rate) AS control
    FROM cell_pools {_WHERE_FEATURE} {_SINGLES_FIRST}, batch
"""
# Each double knock-down's test of additivity, on the raw and the log scale.
INTERACTIONS = f"""
    SELECT raw.* EXCLUDE (run_id), log_p FROM (FROM cell_interactions {_WHERE_FEATURE}) AS raw
    LEFT JOIN (
        SELECT condition, p AS log_p FROM cell_interaction_quantiles
        {_WHERE_FEATURE} AND scale = 'log' AND quantile = 0.5
    ) USING (condition) ORDER BY condition
"""
# Expression by quantitative PCR, with the targeted genes first.
KNOCKDOWN_EFFICIENCY = """
    FROM cell_knockdowns WHERE study = $study AND cell_line IN ($line, 'all')
    ORDER BY NOT list_contains(string_split(upper(condition), '+'), gene), condition, gene
"""
# The number of objects that each gate rejected, per recording.
GATE_COUNTS = f"FROM cell_gates WHERE study = $study {_KEPT_FIRST}"
# The shape measurements of a sample of objects.
GATE_POINTS = f"FROM cell_gate_points WHERE study = $study {_KEPT_FIRST}"
# The recordings that have example images.
RECORDINGS = "SELECT DISTINCT recording FROM cell_gallery WHERE study = $study ORDER BY 1"
# One recording's example images.
GALLERY = f"FROM cell_gallery WHERE study = $study AND recording = $recording {_KEPT_FIRST}"
# The double knock-downs of one gene pair, in every study.
PAIR_KNOCKDOWNS = f"""
    FROM cell_interactions SEMI JOIN (FROM {FINDINGS_SQL} WHERE pair = $pair) USING (interaction_id)
"""
