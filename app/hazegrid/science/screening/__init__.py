"""Which covariates bear on the readings, and how far readings cluster in space."""
