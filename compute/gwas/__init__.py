"""Single-variant association."""

from compute.gwas.scan import scan, scan_codings, scan_traits

__all__ = ["scan", "scan_codings", "scan_traits"]
