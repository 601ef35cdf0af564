"""The file store, and the formats of rasters in it."""
