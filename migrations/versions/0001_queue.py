"""Procrastinate's tables, frozen at the last of its own migrations that is named here."""

from importlib.resources import files

from alembic import op

from hazegrid.store.database import driver

revision = "0001"
down_revision = None

LAST = "03.04.00_50_post_add_retry_failed_job_procedure.sql"


def upgrade() -> None:
    scripts = files("procrastinate.sql.migrations").iterdir()
    for script in sorted(scripts, key=lambda script: script.name):
        if script.name.endswith(".sql") and script.name <= LAST:
            # Through the driver, since the scripts contain `%` and `:`.
            driver(op.get_bind()).execute(script.read_bytes())
