"""PostGIS tables and queries, the file store, and the private database."""
