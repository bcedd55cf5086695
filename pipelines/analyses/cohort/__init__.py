"""Quality control, population structure and the join of genotypes with traits."""
