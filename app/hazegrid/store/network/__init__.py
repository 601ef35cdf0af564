"""A monitoring network: stations, their readings, and what is ruled or derived from those."""
