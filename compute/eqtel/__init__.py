"""eQTeL: fine-mapping of cis-eQTLs under a regulatory prior that is estimated across genes.

`cis` scans each gene, `annotation` builds the features, `prior` estimates their weights, and
`mapping` samples each gene's causal variants. `model.EqtelModel` combines the last two.

Reference: Das et al., Nature Communications 6:8555, 2015.
"""
