"""What an import did, for people to read."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hazegrid.cli import terminal

if TYPE_CHECKING:
    from hazegrid.client import Json

_MOST_CHANGES = 50


def imported(name: str, result: Json) -> None:
    """Print what the import of one file did."""
    if preview := result.get("dry_run") and result.get("preview"):
        names = list(dict.fromkeys(name for row in preview for name in row))
        terminal.table("Preview", names, ([row.get(n, "") for n in names] for row in preview))
    stored = " (a dry run: nothing is stored)" if result.get("dry_run") else ""
    terminal.say(f"{name}: {counts(result)}{stored}")
    details(result)


def counts(result: Json) -> str:
    """Return a short text on what an import stored."""
    if "reasons" in result:
        names = ("inserted", "updated", "unchanged")
        return ", ".join(f"{result[n]:,} {n}" for n in names if result[n]) or "no row to store"
    for noun in ("regions", "features"):
        if noun in result:
            return f"{result[noun]:,} {noun}"
    several = f", {count} periods" if (count := len(result["periods"])) > 1 else ""
    return f"{result['width']} × {result['height']} cells{several}"


def details(result: Json) -> None:
    """Print what an import changed, each pollutant's counts, and what it left out."""
    changes = result.get("changes", [])
    for change in changes[:_MOST_CHANGES]:
        terminal.say(f"  {change['description']}", "yellow")
    if more := len(changes[_MOST_CHANGES:]):
        terminal.say(f"  And {more:,} more changes. `import --json` lists them.", "yellow")
    if "replaced" in result:
        terminal.say(f"  {result['message']}", "yellow" if result["replaced"] else "")
        return
    if len(pollutants := result.get("pollutants", {})) > 1:
        from hazegrid.science.pollutants import POLLUTANTS

        for name in filter(pollutants.get, POLLUTANTS):
            terminal.say(f"  {name}: {counts(pollutants[name])}")
    for move in result.get("moves", []):
        how = f"moved from {move['since']}" if move["since"] else "was corrected"
        said = f"  {move['station_id']} {how}, by {move['distance_km']:.1f} km"
        terminal.say(said + ": undone" * move["undone"], "yellow")
    for each in result.get("reasons", []):
        lines = ", ".join(map(str, each["lines"][:5]))
        where = ", ".join(filter(None, [each["file"], lines and f"lines {lines}"]))
        said = f"  {each['count']:,} skipped: {each['reason']}" + f" ({where})" * bool(where)
        terminal.say(said, "yellow")
    for each in result.get("passed_over", []):
        names = f" ({', '.join(each['names'][:5])})" * bool(each["names"])
        terminal.say(f"  {each['count']:,} passed over: {each['reason']}{names}")
