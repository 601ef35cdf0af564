"""When an alert opens, and when it closes.

Only new periods of readings count. So checking again, a correction or a promotion can open an
alert, but can neither close one in the period that it was above, nor open one that has closed.
"""

from collections.abc import Sequence
from datetime import timedelta

from hazegrid.science.time.periods import Period
from hazegrid.store.alert_rules import Condition
from hazegrid.store.alerts import Alert, Episode, Finding, Outcome

_WITHOUT_DATA = timedelta(days=7)


def _periods_to_clear(period: Period) -> int:
    """Return how many periods must be clearly under the limit for an alert to close."""
    return 3 if period.length == "hour" else 1


def _periods_to_settle(period: Period) -> int:
    """After so many under the limit, however slightly, an alert closes too."""
    return 12 if period.length == "hour" else 3


def opening(
    findings: Sequence[Finding], condition: Condition, previous: Alert | None
) -> Finding | None:
    """Return the finding that opens an alert, if any. `previous` is the last that closed there."""
    above = (each for each in findings if each.verdict == "above")
    if previous and previous.outcome == "cleared" and previous.condition == condition:
        above = (each for each in above if each.period_end > previous.latest.period_end)
    return next(above, None)


def follow(episode: Episode, findings: Sequence[Finding]) -> None:
    """Add the findings of the newest periods, which replace those of the same periods."""
    for finding in findings:
        if finding.period_end < episode.last_above.period_end:
            continue
        if finding.verdict == "above":
            episode.last_above, episode.since_above = finding, {}
            episode.worst = max(episode.worst, finding, key=lambda each: each.severity)
        elif finding.period_end > episode.last_above.period_end:
            episode.since_above[finding.period] = finding.verdict
        episode.latest = finding


def outcome(episode: Episode, newest: Period) -> Outcome | None:
    """Return why the alert closes, if it does. `newest` is the network's newest period."""
    since = sorted(episode.since_above.items(), key=lambda item: Period.parse(item[0]).end)
    verdicts, needed = [verdict for _, verdict in since], _periods_to_clear(newest)
    if verdicts[-needed:] == ["clear"] * needed or len(verdicts) >= _periods_to_settle(newest):
        return "cleared"
    # The network has gone on without the stations here. They may never come back.
    if newest.start - episode.latest.period_end >= _WITHOUT_DATA:
        return "no_data"
    return None
