"""Quality checks of readings, and an admin's rulings on them."""
