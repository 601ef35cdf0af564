"""What keeps one caller from stopping the others: turns, limits, and ending unwanted work."""
