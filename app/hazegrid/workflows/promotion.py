"""Moving an alias to a version only if it beats the present one, on readings that neither saw."""

from pydantic import BaseModel, Field

from hazegrid.jobs.handler import Handler, Run
from hazegrid.science.metrics import Scores
from hazegrid.store import audit, versions
from hazegrid.workflows.check_version import KEY, Unseen, estimated, scores_of, unseen_readings
from hazegrid.workflows.fields import AliasName, Name, VersionNumber
from hazegrid.workflows.loading import load, numbered

_FEWEST_READINGS = 10
_LEAST_REACH = 0.95


class Challenge(Unseen):
    version: VersionNumber
    alias: AliasName = versions.PRODUCTION


class PromotionJob(Challenge):
    model: Name


class Promotion(BaseModel):
    model: str
    version: int
    alias: str
    promoted: bool
    message: str
    previous_version: int
    scores: Scores = Field(description="On the readings that both estimate, and neither saw")
    previous_scores: Scores


def promote_if_better(run: Run, request: PromotionJob) -> Promotion:
    name, alias = request.model, request.alias
    # Through the job's transaction, which may have just made it.
    new = numbered(run.storage, run.connection, name, request.version)
    with run.storage.database.reading() as connection:
        old = load(run.storage, connection, f"{name}@{alias}")
        unseen = unseen_readings(connection, [new, old], request.periods)
        (ours, our_refusals), (theirs, their_refusals) = (
            estimated(run, connection, each, unseen) for each in (new, old)
        )
    scores, previous_scores = (
        scores_of(one.join(other, on=KEY, how="semi"))
        for one, other in ((ours, theirs), (theirs, ours))
    )
    previous, promoted = old.manifest.version, False
    versions.lock(run.connection, name)
    if previous == request.version:
        why = "It has the alias already."
    elif scores.n < _FEWEST_READINGS or scores.rmse is None or previous_scores.rmse is None:
        why = f"Both estimate {scores.n} readings that neither saw, of {_FEWEST_READINGS} needed."
        why += next((f" {cause}" for cause in (our_refusals | their_refusals).values()), "")
    elif scores.n < _LEAST_REACH * theirs.height:
        why = f"It estimates only {scores.n:,} of the other's {theirs.height:,} readings."
    elif versions.get(run.connection, name).aliases.get(alias) != previous:
        why = "The alias was moved meanwhile."
    else:
        promoted = scores.rmse < previous_scores.rmse
        why = (
            f"Its RMSE is {scores.rmse:.2f} against {previous_scores.rmse:.2f} for version "
            f"{previous}, on {scores.n:,} readings that neither saw."
        )
    if promoted:
        versions.set_alias(run.connection, name, alias, request.version)
        actor, target = (
            audit.actor_of(run.connection, run.job_id),
            f"/v1/models/{name}/aliases/{alias}",
        )
        details = {"version": request.version, "previous_version": previous}
        audit.record(run.connection, actor, "promote", target, details, run.job_id)
    return Promotion(
        **request.model_dump(exclude={"periods"}),
        promoted=promoted,
        message=f"{new.manifest.reference} was {'' if promoted else 'not '}promoted. {why}",
        previous_version=previous,
        scores=scores,
        previous_scores=previous_scores,
    )


HANDLER = Handler("promotion", "maps", PromotionJob, promote_if_better)
