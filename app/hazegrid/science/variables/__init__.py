"""Covariates as physical quantities: their units, possible values, and derived weather."""
