"""Alembic migrations. They run at every start; the wheel carries them."""
