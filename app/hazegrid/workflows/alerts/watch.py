"""A worker checks each rule whose readings, layers, version or regions have changed."""

import logging
import time
from datetime import UTC, datetime

from hazegrid.errors import Problem
from hazegrid.store import alert_rules, alerts
from hazegrid.store.alert_rules import AlertRule, Check
from hazegrid.store.alerts import Episode
from hazegrid.store.database import Connection
from hazegrid.store.storage import Storage
from hazegrid.workflows.alerts import episodes, targets
from hazegrid.workflows.alerts.survey import Survey
from hazegrid.workflows.serving.age import Age
from hazegrid.workflows.serving.loading import load
from hazegrid.workflows.serving.resolving import moment

logger = logging.getLogger(__name__)

_REST_FOR_EACH_SECOND, _MOST_REST_SECONDS = 4, 60


class Watch:
    """Checks the rules that are due, and then rests, so that a feed cannot take a whole core."""

    def __init__(self) -> None:
        self._resting_until = 0.0

    def __call__(self, storage: Storage) -> None:
        if (start := time.monotonic()) >= self._resting_until:
            check_due(storage)
            rest = _REST_FOR_EACH_SECOND * ((end := time.monotonic()) - start)
            self._resting_until = end + min(rest, _MOST_REST_SECONDS)


def check_due(storage: Storage) -> None:
    """Check the rules that need it. A rule's alerts commit together with its check."""
    with storage.database.reading() as connection:
        names = alert_rules.due(connection, str(moment(connection)))
    for name in names:
        with storage.database.writing() as connection:
            if inputs := alert_rules.due(connection, str(moment(connection)), name).get(name):
                check = _checked_or_fault(storage, connection, alert_rules.get(connection, name))
                alert_rules.note_check(connection, name, inputs, check)


def _checked_or_fault(storage: Storage, connection: Connection, rule: AlertRule) -> Check:
    """Check a rule. A fault leaves its alerts as they are, and holds up no other rule."""
    try:
        with connection.begin_nested():
            return _checked(storage, connection, rule)
    except Problem as problem:
        fault = str(problem)
    except Exception:
        logger.exception("The alert rule %s was not checked", rule.name)
        fault = "The check failed. The worker's log has the cause."
    return Check(time=datetime.now(UTC), fault=fault)


def _checked(storage: Storage, connection: Connection, rule: AlertRule) -> Check:
    # The rule is locked before this snapshot begins, so no other worker has seen newer readings.
    with storage.database.reading() as snapshot:
        version = load(storage, snapshot, rule.model)
        watched = targets.of(snapshot, rule, version)
        survey = Survey(snapshot, version, rule.condition, watched)
    newest, unknown = alerts.newest(connection, rule.name), []
    for target in watched:
        previous = newest.pop(target.id, None)
        alert = previous if previous and not previous.closed else None
        findings = survey.findings(target, alert.last_above if alert else None)
        if not findings or findings[-1].period != str(survey.period):
            unknown.append(target.id)
        if alert:
            before, alert.name = alert.model_copy(deep=True), target.name
            episodes.follow(alert, findings)
            if outcome := episodes.outcome(alert, survey.period):
                alerts.close(connection, alert, outcome)
            elif alert != before:
                alerts.revise(connection, alert)
        elif first := episodes.opening(findings, rule.condition, previous):
            episode = Episode(
                target=target.id,
                name=target.name,
                pollutant=version.manifest.pollutant,
                condition=rule.condition,
                first=first,
                worst=first,
                last_above=first,
                latest=first,
                since_above={},
            )
            episodes.follow(episode, findings)
            if not episodes.outcome(episode, survey.period):  # or it is over already
                alerts.begin(connection, rule.name, episode)
    for left_out in newest.values():
        if not left_out.closed:
            alerts.close(connection, left_out, "rule_changed")
    return Check(
        time=datetime.now(UTC),
        period=str(survey.period),
        overdue_after=Age.of(survey.period).overdue_after,
        without_estimate=unknown,
    )
