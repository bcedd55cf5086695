"""Fine-mapping: which variants of a locus are causal, and whether two traits share them."""
