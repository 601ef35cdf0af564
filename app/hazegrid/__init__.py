"""Ground-level PM2.5 anywhere, from monitoring stations and covariate grids."""
