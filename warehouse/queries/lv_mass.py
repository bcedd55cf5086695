"""Queries of left ventricular (LV) mass measured from cardiac MRI."""

from warehouse.queries.filters import WHERE_STUDY

# The number of scans by outcome.
SCAN_COUNTS = f"FROM derived_counts {WHERE_STUDY} AND section = 'lv_mass' ORDER BY n DESC"
# The segmentation network's accuracy on held-out scans.
NETWORK_ACCURACY = f"FROM lv_networks {WHERE_STUDY}"
