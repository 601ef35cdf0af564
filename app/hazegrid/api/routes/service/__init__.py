"""Routes for running the service."""
