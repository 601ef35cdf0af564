"""The job queue: progress, cancellation and recovery. It is handed its handlers."""
