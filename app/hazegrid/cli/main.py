"""The commands. Each imports what it needs when it runs, which keeps `--help` quick."""

import errno
import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from hazegrid import lifetime
from hazegrid.cli import (
    alerts,
    backups,
    estimates,
    explaining,
    flags,
    housekeeping,
    keys,
    managing,
    options,
    readings,
    report_scores,
    sensors,
)
from hazegrid.cli.fields import file_values
from hazegrid.cli.options import read_settings
from hazegrid.errors import Problem

app = typer.Typer(
    help="Ground-level air pollution anywhere, from monitoring stations and covariate grids.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(managing.app)
app.add_typer(estimates.app)
app.add_typer(explaining.app)
app.add_typer(sensors.app)
app.add_typer(readings.app)
app.add_typer(backups.app)
app.add_typer(housekeeping.app)
app.add_typer(alerts.app, name="alerts")
app.add_typer(flags.app, name="flags")
app.add_typer(keys.app, name="keys")

DataSet = Annotated[Path, Argument(help="A data set file, or an example such as usa.")]
Values = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Replaces one of the file's values."),
]
DemoDataSet = Annotated[
    Path | None, Argument(help="A data set file, or an example such as usa; else simulated data.")
]
Out = Annotated[
    Path | None, Option(file_okay=False, help="Where the map goes; else the demo's home.")
]


@app.command()
def serve(
    host: str = Option("127.0.0.1", help="0.0.0.0 serves other machines too."),
    port: int = Option(8000, min=0, max=65535, help="0 takes any free port."),
    worker: bool = Option(True, help="Run a worker as well."),
) -> None:
    """Run the service: the database if it is private, the API and a worker."""
    os.environ.update(lifetime.NUMERIC_ENVIRONMENT)  # before NumPy reads it
    from hazegrid.cli.server import service

    service.serve(read_settings(), host, port, worker)


@app.command()
def worker(
    check: bool = Option(False, "--check", help="Only check that a worker is alive."),
    attach: bool = Option(False, hidden=True, help="The parent runs the database."),
) -> None:
    """Run a further worker."""
    from hazegrid.cli.server import service

    if check:
        service.check_worker(read_settings())
    else:
        service.work(read_settings(), attach)


@app.command()
def install() -> None:
    """Find or install PostgreSQL and PostGIS, so that later starts need no network."""
    from hazegrid.store.postgres.executables import find_or_install

    typer.echo(f"PostgreSQL with PostGIS: {find_or_install(read_settings().cache)}")


@app.command()
def load(file: DataSet, values: Values = None) -> None:
    """Load a data set file into a running service. Repeating it is harmless."""
    from hazegrid.cli.datasets import dataset, loading

    entries = dataset.read(dataset.find(file), file_values(values))
    with options.service() as client:
        report_scores.trained(client, loading.load(client, entries).versions)


@app.command()
def follow(
    file: DataSet,
    once: bool = Option(
        False, "--once", help="Stop when all is current: 1 after a fault, 3 if busy."
    ),
    every: str = Option("5 minutes", help="How often to look for news."),
    values: Values = None,
) -> None:
    """Keep a running service current: import new and revised files, map, and retrain."""
    from hazegrid.cli.datasets import dataset, series
    from hazegrid.cli.following.follower import Busy, Follower

    if not (interval := series.duration(every)):
        raise typer.BadParameter("--every must be a second or more.")
    steps = dataset.read(file := dataset.find(file), given := file_values(values))
    try:
        with Follower(read_settings(), file, steps, given) as follower:
            faults = follower.run(interval, once)
    except Busy as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(3) from None
    raise typer.Exit(1 if faults else 0)


@app.command()
def demo(
    file: DemoDataSet = None,
    exit: bool = Option(False, "--exit", help="Stop at the end, not serve on."),
    port: int | None = Option(None, min=0, max=65535, help="By default 8000, or else a free one."),
    out: Out = None,
    values: Values = None,
) -> None:
    """Load a data set into a service of its own, train, and show the results."""
    from hazegrid.cli.datasets import dataset
    from hazegrid.cli.demos import demo

    given = file_values(values)
    demo.run(read_settings(), file and dataset.find(file), given, port, out, keep_serving=not exit)


def main() -> None:
    """Run the command line, and print an expected error without a traceback."""
    try:
        app(prog_name="hazegrid")
    except (Problem, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        is_denied = isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EROFS)
        if is_denied and not os.access(Path.home(), os.W_OK):
            typer.echo(
                "Your home folder cannot be written. Set HAZEGRID_HOME and HAZEGRID_CACHE to "
                "folders that can.",
                err=True,
            )
        sys.exit(1)
