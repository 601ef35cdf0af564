"""A client for a running Hazegrid service."""

from hazegrid.client.client import Client
from hazegrid.client.transport import Json, ServiceError
from hazegrid.errors import Problem

__all__ = ["Client", "Json", "Problem", "ServiceError"]
