"""Array types, errors, chunked execution and kernel compilation, which every package uses."""
