"""Models' versions: their rows, and their folders."""
