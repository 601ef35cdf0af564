import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from procrastinate.schema import SchemaManager

from hazegrid.store.database import Database
from hazegrid.store.tables import metadata
from tests.harness import command

QUEUE_OBJECTS = """
    SELECT table_name || column_name || udt_name FROM information_schema.columns
    WHERE table_name LIKE 'procrastinate%'
    UNION SELECT oid::regprocedure::text FROM pg_proc WHERE proname LIKE 'procrastinate%'
"""


@pytest.fixture
def blank(running):
    with running.other_database("blank") as url:
        yield url


def test_the_migrations_yield_the_declared_schema(blank):
    def ours(name, kind, _):
        return kind != "table" or not name.startswith(("procrastinate", "spatial_ref_sys"))

    database = Database(blank)
    database.migrate()
    database.migrate()
    with database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": ours})
        assert compare_metadata(context, metadata) == []
    database.close()


def test_the_frozen_queue_schema_is_the_one_that_procrastinate_expects(running, blank):
    with psycopg.connect(blank) as connection:
        connection.execute(SchemaManager.get_schema())
        assert set(connection.execute(QUEUE_OBJECTS)) == set(running.sql(QUEUE_OBJECTS))


def test_a_newer_releases_database_is_refused_untouched(blank, tmp_path):
    with psycopg.connect(blank, autocommit=True) as connection:
        connection.execute("CREATE TABLE alembic_version AS SELECT '9999' AS version_num")
        done = command("serve", "--port", 0, home=tmp_path, database_url=blank)
        assert (done.returncode, "newer release" in done.stderr) == (1, True)
        tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
        assert connection.execute(tables).fetchall() == [("alembic_version",)]
