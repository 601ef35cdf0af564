"""The order of posted readings and files: whichever request came later wins.

A file does not overwrite what was posted while it waited in the queue. Nor does it begin before
what was posted earlier is stored.
"""

from datetime import timedelta

import polars as pl
from sqlalchemy import Text, delete, func, insert, select

from hazegrid.store.database import Connection, Database, Lock, copy_out
from hazegrid.store.tables import jobs, posted_readings

FILE_JOB = "import_observations"

_KEY = {"station": pl.Int64, "pollutant": pl.String, "period": pl.String, "instant": pl.Int64}
_OLDEST_FILE = select(func.min(jobs.c.created)).where(
    jobs.c.kind == FILE_JOB, jobs.c.status.in_(["accepted", "running"])
)


def hold_files(database: Database) -> Connection:
    """Keep further files from being imported, until the returned connection is closed."""
    connection = database.engine.connect()
    try:
        connection.execute(select(func.pg_advisory_xact_lock_shared(Lock.POSTED_READINGS.value)))
    except Exception:
        connection.close()
        raise
    return connection


def wait_for_earlier(connection: Connection) -> None:
    """Wait until no API process holds files back. Call it before `revisions.begin_change`."""
    with connection.begin_nested() as savepoint:
        connection.execute(select(func.pg_advisory_xact_lock(Lock.POSTED_READINGS.value)))
        savepoint.rollback()  # which lets go of the lock


def note(connection: Connection, rows: pl.DataFrame, waited: timedelta) -> None:
    """Note the keys of posted rows if a file is waiting, and forget what no file needs."""
    oldest = connection.scalar(_OLDEST_FILE)
    connection.execute(
        delete(posted_readings).where(posted_readings.c.posted < (oldest or func.clock_timestamp()))
    )
    if oldest and rows.height:
        keys = rows.select(*_KEY, retracted=pl.col("value").is_null())
        posted = connection.scalar(select(func.clock_timestamp() - waited))
        connection.execute(insert(posted_readings).values(posted=posted), keys.to_dicts())


def after(connection: Connection, job_id: str) -> pl.DataFrame:
    """Return station, pollutant, period, instant and retracted, of what came after the job."""
    posted = posted_readings.c
    asked = select(jobs.c.created).filter_by(id=job_id).scalar_subquery()
    query = select(
        posted.station, posted.pollutant, posted.period, posted.instant, posted.retracted.cast(Text)
    ).where(posted.posted > asked)
    return copy_out(connection, query, _KEY | {"retracted": pl.Boolean})
