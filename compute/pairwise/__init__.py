"""The exhaustive pair scan, and the test of marginal epistasis."""

from compute.pairwise.marginal import scan_marginal_epistasis
from compute.pairwise.scan import PairScan, find_lead_pairs, scan_pairs

__all__ = ["PairScan", "find_lead_pairs", "scan_marginal_epistasis", "scan_pairs"]
