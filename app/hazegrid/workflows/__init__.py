"""One use case a module, run by a request or a job."""
