"""Left ventricular (LV) mass from short-axis cardiac scans, of shape (slices, rows, columns).

Reference: Wang et al., Nature Cardiovascular Research 4:740, 2025.
"""
