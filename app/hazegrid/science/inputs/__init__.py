"""What a model is given: places, covariates and the SLV."""
