"""HTTP only: one router a resource, with its schemas."""
