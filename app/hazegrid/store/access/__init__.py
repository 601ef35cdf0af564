"""Who may call, what they changed, and what they were answered."""
