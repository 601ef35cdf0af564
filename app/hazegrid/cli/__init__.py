"""The `hazegrid` command."""
