"""From loci to genes, gene sets and co-expression networks."""
