"""A client for a running Hazegrid service."""

from hazegrid.client.client import Client, ServiceError

__all__ = ["Client", "ServiceError"]
