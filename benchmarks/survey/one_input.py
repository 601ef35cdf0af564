"""The survey of one input, on a service of its own."""

import shutil

import typer

import hazegrid
from benchmarks.survey.calls import PARTS, SKIPPED
from benchmarks.survey.stopwatch import Stopwatch
from hazegrid.cli.main import app
from tests.harness import Service


def _commands(group):
    for name, command in group.commands.items():
        is_group = hasattr(command, "commands")
        yield from (f"{name} {each}" for each in _commands(command)) if is_group else [name]


def untimed(watch):
    methods = (name for name, each in vars(hazegrid.Model).items() if callable(each))
    library = "fit", "load", *(name for name in methods if not name.startswith("_"))
    everything = {*watch.routes, *_commands(typer.main.get_command(app))}
    everything |= {f"library: {name}" for name in library}
    return everything - watch.called - SKIPPED.keys()


def survey(given, folder):
    """Return the timings and faults of one input on a new service, and what was not called."""
    shutil.rmtree(folder := folder / given.name, ignore_errors=True)
    folder.mkdir(parents=True)
    with Service(folder / "home", public_read=True) as service:
        service.post("/v1/verify")  # which waits until the worker has started
        watch = Stopwatch(service, given.name, folder)
        for part in PARTS:
            try:
                part(watch, given)
            except Exception as error:
                watch.note_fault(part.__name__, error)
    return watch.timings, watch.faults, untimed(watch)
