"""Importing a monitoring network: its stations and readings."""
