"""Users' files, turned into tidy tables and rasters or refused with the cause."""
