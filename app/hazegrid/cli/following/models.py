"""Training a model at first, and again on its schedule. Maps go on while it trains."""

from datetime import timedelta

from hazegrid.cli.datasets.dataset import LoadStep
from hazegrid.cli.datasets.sending import is_final
from hazegrid.cli.datasets.training import newest_periods
from hazegrid.cli.following.rounds import Round, log, tolerating
from hazegrid.cli.following.state import Pending, Trainings
from hazegrid.client import Json, ServiceError
from hazegrid.client.transport import segment

_EARLY = timedelta(minutes=1)
"""So that a run from cron which starts a second sooner than the day before is not too soon."""
_HELD_BACK_SHARE = 1 / 7


def keep_trained(round: Round, step: LoadStep, model: Json | None) -> None:
    """Start a training if one is due, and take note of a training or promotion that has ended."""
    is_new = step.key not in round.state.trainings
    noted, schedule = round.state.trainings.setdefault(step.key, Trainings()), step.schedule
    if is_new and model and schedule.last:  # `load` has trained it, or the table was edited
        noted.at = round.now
    if not noted.pending and _is_due(round, step, noted, model):
        if cause := round.refusal(step.key):
            round.fault(f"{step.label}: {cause}")
            return
        noted.pending, noted.asked, noted.candidate = _request(round, step, model), round.now, None
        log(f"{step.label}: training on {', '.join(map(str, noted.pending.body['periods']))}")
    _look(round, step, noted)
    if model and schedule.retrain:
        _delete_old_versions(round, model["name"], schedule.retrain.keep)


def challenge(round: Round, step: LoadStep) -> None:
    """Ask for the candidate's promotion. Its maps must exist, or the public would have none."""
    noted = round.state.trainings[step.key]
    if noted.candidate and not noted.pending:
        path = f"/v1/models/{segment(step.fields['name'])}/promotions"
        noted.pending = Pending(path=path, body={"version": noted.candidate})
        _look(round, step, noted, concludes=False)


def _look(round: Round, step: LoadStep, noted: Trainings, concludes: bool = True) -> None:
    try:
        if noted.pending and (job := round.job_of(noted.pending))["finished"] and concludes:
            _conclude(round, step, noted, round.client.wait(job))
    except ServiceError as error:
        if is_final(error):
            noted.pending = noted.candidate = None
            round.note_refusal(step.key, str(error))
            round.save()
        raise


def _is_due(round: Round, step: LoadStep, noted: Trainings, model: Json | None) -> bool:
    if not (model and noted.at):
        return not round.is_incomplete  # no gate guards a first version
    retrain = step.schedule.retrain
    return retrain is not None and round.now - noted.at >= retrain.every - _EARLY


def _request(round: Round, step: LoadStep, model: Json | None) -> Pending:
    body, last = {"reuse": True} | step.fields, step.schedule.last
    path, retrain = f"/v1/models/{segment(str(body.pop('name')))}", step.schedule.retrain
    if not last:
        return Pending(path=f"{path}/versions", body=body)
    if not (model and retrain):
        periods = newest_periods(round.client, body, last, round.now)
        return Pending(path=f"{path}/versions", body=body | {"periods": periods})
    held = retrain.hold_back or max(1, int(last[0] * _HELD_BACK_SHARE)) * retrain.promote
    periods = newest_periods(round.client, body, last, round.now, held)
    return Pending(path=f"{path}/retrain", body=body | {"periods": periods})


def _conclude(round: Round, step: LoadStep, noted: Trainings, result: Json) -> None:
    name, version, retrain = result["model"], result["version"], step.schedule.retrain
    aliases = round.client.get(f"/v1/models/{segment(name)}")["aliases"]
    if "promoted" in result:
        outcome, noted.candidate = result["message"], None
    else:
        outcome, noted.at = f"{'the same as ' * result['reused']}{name}@{version}.", noted.asked
        # A version that exists has had its turn. It may have lost, or been replaced or rolled back.
        if not result["reused"]:
            round.state.own_versions.setdefault(name, []).append(version)
            if retrain and retrain.promote and aliases.get("production") != version:
                noted.candidate = version
    noted.pending = None
    round.save()
    log(f"{step.label}: {outcome}")


def _delete_old_versions(round: Round, name: str, keep: int) -> None:
    """Delete the older versions that `follow` made, but none that an alias has or rolls back to.

    The service refuses one that has a map or an alert rule, so it is tried again later.
    """
    made = round.state.own_versions.get(name, [])
    for version in made[:-keep]:
        aliases = round.client.aliases(name)
        if any(version in (each["version"], each["previous_version"]) for each in aliases):
            continue
        with tolerating(409):
            with tolerating(404):
                round.client.delete_version(f"{name}@{version}")
            made.remove(version)
            round.save()
