"""Selection of the compute device, and decoding of genotypes on it."""
