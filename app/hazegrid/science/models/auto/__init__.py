"""The default kind: Gaussian processes for each station's level, slow changes and days.

`kind` fits it, from a `panel` of readings, the `inputs` at its sites and their `slopes`. A
`surface` estimates with it, as the sum of each `part`, and `surfaces` picks the one for a place.
`excess` and `beyond` serve readings and covariates outside the trained range, and `drift` may add
kriging. `older` and `blend` serve the versions of earlier formats.
"""
