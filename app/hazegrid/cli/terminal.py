"""Tables and progress bars. Users' text is never taken for markup or terminal codes."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from hazegrid.client import Client, Json

console = Console(markup=False, highlight=False, emoji=False)
if not console.is_terminal:
    console.width = 110


def plain(text: object) -> str:
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", str(text))


def say(text: str = "", style: str | None = None) -> None:
    console.print(plain(text), style=style, soft_wrap=True)


def figure(value: float | None, spec: str = ".2f") -> str:
    return "-" if value is None else format(value, spec)


def table(
    title: str, headers: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1
) -> None:
    drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for number, header in enumerate(headers):
        drawn.add_column(
            header, justify="left" if number < text_columns else "right", overflow="fold"
        )
    for row in rows:
        drawn.add_row(*map(plain, row))
    say(f"\n{title}", "bold")
    console.print(drawn)


def _bars(transient: bool = False) -> Progress:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(12),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False, style="dim"),
    )
    return Progress(*columns, console=console, transient=transient, redirect_stdout=False)


def follow(client: Client, label: str, job: Json, outcome: Callable[[Json], str]) -> Json:
    """Show a job's progress on a line that stays, and give its result."""
    with _bars() as progress:
        task = progress.add_task(plain(label).ljust(34), total=1, note="")
        client.on_progress = lambda now: progress.update(
            task, completed=now["progress"], note=plain(now["message"])
        )
        result = client.wait(job)
        progress.update(task, completed=1, note=plain(outcome(result)))
    return result


@contextmanager
def watching(client: Client) -> Iterator[None]:
    """Show the progress of each of the client's jobs while it runs."""
    progress = _bars(transient=True)
    task = progress.add_task("", total=1, note="")

    def show(job: Json) -> None:
        progress.update(
            task, description=job["kind"], completed=job["progress"], note=plain(job["message"])
        )
        if console.is_terminal:
            progress.stop() if job["finished"] else progress.start()

    client.on_progress = show
    try:
        yield
    finally:
        progress.live.stop()
