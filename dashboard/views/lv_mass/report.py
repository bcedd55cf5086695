"""The methods of left ventricular (LV) mass."""

from dashboard.report.specs import MethodDescription, ReportSpec, TableSpec
from warehouse.queries.lv_mass import SCAN_COUNTS

REPORT = ReportSpec(
    title="Left ventricular mass",
    tables=(
        TableSpec(
            title="Cardiac scans by outcome",
            sql=SCAN_COUNTS,
            columns=("outcome", "n"),
            analyses=("lv_mass",),
        ),
    ),
    methods=(
        MethodDescription(
            analyses=("lv_mass",),
            title="Left ventricular mass",
            text="Left ventricular mass was computed from the segmented myocardium of cardiac "
            "magnetic resonance images.",
            citations=("Wang et al., Nature Cardiovascular Research 4:740 (2025)",),
        ),
    ),
)
