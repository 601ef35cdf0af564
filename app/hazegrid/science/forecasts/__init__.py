"""Forecasts at the stations, which a model then spreads over the map as it does readings.

`past` holds what was known at each issue time, and `terms` turns that into the inputs of one
regression for each lead. The `forecaster` fits those. An `outlook` is one issue time's forecasts.
"""
