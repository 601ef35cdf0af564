"""Arrays in, arrays out: the definitions and methods, free of HTTP, SQL and paths."""
