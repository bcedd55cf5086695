"""Fine-mapping of a study's loci."""
