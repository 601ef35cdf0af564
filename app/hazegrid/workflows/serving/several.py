"""Several pollutants in one answer, each from its model, with the index over all of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import Field

from hazegrid.causes import Reason
from hazegrid.errors import Invalid, listing
from hazegrid.readers.tables.columns import column_name
from hazegrid.science.pollutants import POLLUTANTS, UNIT, PollutantName, UnitName
from hazegrid.science.standards.indexes import INDEXES, Index
from hazegrid.science.time.periods import Period, as_ranges, in_order
from hazegrid.store.database import Connection
from hazegrid.store.storage import Storage
from hazegrid.workflows.runtime.concentrations import NamedValue
from hazegrid.workflows.serving import issues
from hazegrid.workflows.serving.age import Aged, steps
from hazegrid.workflows.serving.indexes import Aqi, Indexed, IndexQuestion
from hazegrid.workflows.serving.loading import Version, load
from hazegrid.workflows.serving.predict import PointEstimate, PointEstimates
from hazegrid.workflows.serving.questions import implied_readings
from hazegrid.workflows.serving.resolving import check_length, resolve, with_latest
from hazegrid.workflows.serving.series import Series
from hazegrid.workflows.serving.tracks import TrackEstimates

Asked = TypeVar("Asked", bound=IndexQuestion)
Answer = TypeVar("Answer", bound=Aged)
Values = TypeVar("Values")
Reasons = TypeVar("Reasons")
Names = TypeVar("Names")

_OVERALL = "aqi", "aqi_reason", "aqi_reason_type", "aqi_at_least", "dominant", "tied"


class _Overall(Indexed[Values, Reasons], Generic[Values, Reasons, Names]):
    aqi: Values | None = Field(
        None, description="With `index`: the highest sub-index. Null if any of them is."
    )
    aqi_at_least: Values | None = Field(None, description="The highest of those that are known")
    dominant: Reasons | None = Field(None, description="The pollutant that gives `aqi`")
    tied: Names | None = Field(None, description="Those named after it that give the same")


class _OfModels(Aged, Generic[Answer]):
    units: dict[PollutantName, UnitName]
    models: dict[PollutantName, Answer] = Field(description="Each one's whole answer")
    refused: dict[PollutantName, str] = Field(description="Why one is not among the `models`")
    refused_types: dict[PollutantName, str] = Field(description="The name of each one's cause")


class PollutantsStep(_Overall[Aqi, str, list[str]], NamedValue[float]):
    period: str


class PollutantsAtPoint(_OfModels[PointEstimate], PollutantsStep):
    pass


class PollutantsAtPoints(
    _OfModels[PointEstimates],
    _Overall[list[Aqi | None], list[str | None], list[list[str]]],
    NamedValue[list[float | None]],
):
    period: str


class PollutantsOnTrack(
    _OfModels[TrackEstimates],
    _Overall[list[Aqi | None], list[str | None], list[list[str]]],
    NamedValue[list[float | None]],
):
    periods: list[str]


class PollutantsSeries(_OfModels[Series]):
    items: list[PollutantsStep]


def names_several(question: IndexQuestion) -> bool:
    """Return whether a question names several models."""
    return "," in question.model


@dataclass(frozen=True)
class Models(Generic[Asked]):
    """A question to several models, as one question to each. All are about the same periods."""

    storage: Storage
    versions: Mapping[PollutantName, Version]
    questions: Mapping[PollutantName, Asked]
    index: Index | None
    age: Mapping[str, Any]

    @classmethod
    def asked(cls, storage: Storage, question: Asked) -> "Models[Asked]":
        """Pin each model's version, and write out `latest`; or refuse the models together."""
        if question.threshold is not None:
            raise Invalid("A `threshold` is for one pollutant. Give a `standard`, or one model.")
        references = [each.strip() for each in question.model.split(",")]
        if not all(references) or len(references) > len(POLLUTANTS):
            raise Invalid(f"`model` takes up to {len(POLLUTANTS)} names, with a comma between two.")
        with storage.database.reading() as connection:
            loaded = [load(storage, connection, each) for each in references]
            _check_together(loaded)
            pinned = [
                {"model": v.manifest.reference, "readings": implied_readings(r, question.readings)}
                for v, r in zip(loaded, references, strict=True)
            ]
            when, age = _when(connection, question, loaded, [each["readings"] for each in pinned])
        versions = {each.manifest.pollutant: each for each in loaded}
        index = INDEXES[question.index] if question.index else None
        has_gas = any(POLLUTANTS[name].is_gas for name in versions)
        questions = {}
        for (name, version), fields in zip(versions.items(), pinned, strict=True):
            changes: dict[str, Any] = fields | when | _covariates(question, version, loaded)
            if has_gas and not POLLUTANTS[name].is_gas and question.unit in ("ppb", "ppm"):
                changes["unit"] = UNIT
            if index and name not in index.pollutants:
                changes["index"] = None
            questions[name] = question.model_copy(update=changes)
        return cls(storage, versions, questions, index, age)

    def at_point(self, answer: Callable[[Asked], PointEstimate]) -> PollutantsAtPoint:
        """Answer for one point. A model that refuses the period gives null."""
        period, refused = self._in_one_period()
        models = {name: answer(q) for name, q in self.questions.items() if name not in refused}
        step = self._step(models)
        return PollutantsAtPoint(period=period, **step, **self._shared(models, refused))

    def at_points(
        self, answer: Callable[[Asked], PointEstimates], count: int
    ) -> PollutantsAtPoints:
        """Answer for so many points in one period."""
        period, refused = self._in_one_period()
        models = {name: answer(q) for name, q in self.questions.items() if name not in refused}
        columns = self._columns(models, count)
        return PollutantsAtPoints(period=period, **columns, **self._shared(models, refused))

    def on_track(self, answer: Callable[[Asked], TrackEstimates]) -> PollutantsOnTrack:
        """Answer for points that each have a period."""
        models = {name: answer(question) for name, question in self.questions.items()}
        self._check_winters(periods := next(iter(models.values())).periods)
        columns = self._columns(models, len(periods))
        return PollutantsOnTrack(periods=periods, **columns, **self._shared(models, {}))

    def series(self, answer: Callable[[Asked], Series]) -> PollutantsSeries:
        """Answer for one point in many periods."""
        models = {name: answer(question) for name, question in self.questions.items()}
        self._check_winters([step.period for each in models.values() for step in each.items])
        items = [
            {"period": row[0].period} | self._step(dict(zip(models, row, strict=True)))
            for row in zip(*(each.items for each in models.values()), strict=True)
        ]
        return PollutantsSeries(items=items, **self._shared(models, {}))

    def _in_one_period(self) -> tuple[str, dict[PollutantName, Reason]]:
        """Return the period's label, and why models refuse it. Refuse it if all of them do."""
        refused = {}
        for name, version in self.versions.items():
            question, winters = self.questions[name], version.manifest.december_before
            check_length(version, period := Period.parse(question.period, winters))
            issued = Period.parse(question.issued, winters) if question.issued else None
            inputs = self.storage.read(resolve, version, [period], question.readings, issued)
            if inputs.refused:
                refused[name] = inputs.refused[str(period)]
        self._check_winters([str(period)])
        if len(refused) == len(self.versions):
            reasons = list(dict.fromkeys(refused.values()))
            raise Invalid(" ".join(reasons), cause=reasons[0].cause)
        return str(period), refused

    def _check_winters(self, labels: Sequence[str]) -> None:
        differ = len({each.manifest.december_before for each in self.versions.values()}) > 1
        if differ and any("winter" in label for label in labels):
            raise Invalid("The models' winters start in different years. Ask each by itself.")

    def _shared(
        self, models: Mapping[PollutantName, Aged], refused: Mapping[PollutantName, Reason]
    ) -> dict[str, Any]:
        units = {name: question.unit for name, question in self.questions.items()}
        aged = {name: each.model_copy(update=self.age) for name, each in models.items()}
        types = {name: reason.cause for name, reason in refused.items()}
        return {
            "units": units,
            "models": aged,
            "refused": refused,
            "refused_types": types,
            **self.age,
        }

    def _step(self, models: Mapping[PollutantName, Any]) -> dict[str, Any]:
        fields: dict[str, Any] = {
            name: getattr(models.get(name), name, None) for name in self.versions
        }
        if self.index:
            overall = self._overall([getattr(models.get(n), "aqi", None) for n in self._indexed])
            fields |= dict(zip(_OVERALL, overall, strict=True), aqi_basis=self._basis)
        return fields

    def _columns(self, models: Mapping[PollutantName, Any], count: int) -> dict[str, Any]:
        nothing = [None] * count
        fields: dict[str, Any] = {
            name: getattr(models.get(name), name, nothing) for name in self.versions
        }
        if self.index:
            parts = (getattr(models.get(name), "aqi", nothing) for name in self._indexed)
            overall = zip(*map(self._overall, zip(*parts, strict=True)), strict=True)
            fields |= dict(zip(_OVERALL, overall, strict=True), aqi_basis=self._basis)
        return fields

    @cached_property
    def _indexed(self) -> list[PollutantName]:
        return [name for name, question in self.questions.items() if question.index]

    @cached_property
    def _basis(self) -> str:
        assert self.index
        basis = f"{self.index.name}: the highest of the sub-indexes of {_labels(self._indexed)}"
        others = [name for name in self.index.pollutants if name not in self._indexed]
        return f"{basis}, without {_labels(others)}" if others else basis

    def _overall(self, parts: Sequence[Aqi | None]) -> tuple[Any, ...]:
        """Return the values of the fields `_OVERALL`, from the sub-indexes."""
        assert self.index
        known = {name: part for name, part in zip(self._indexed, parts, strict=True) if part}
        top = max(known.values(), key=lambda part: part.value, default=None)
        if len(known) < len(parts) or not top:
            lacking = _labels([name for name in self._indexed if name not in known])
            why = f"There is no sub-index of {lacking}. See `models` or `refused`."
        elif len(known) < (fewest := self.index.fewest_pollutants):
            why = f"The index needs {fewest} pollutants."
        elif self.index.needs_particles and all(POLLUTANTS[name].is_gas for name in known):
            why = "The index needs PM2.5 or PM10."
        else:
            dominant, *tied = (name for name, part in known.items() if part.value == top.value)
            return top, None, None, top, dominant, tied
        return None, why, "too_few_pollutants", top, None, []


def _labels(names: Sequence[PollutantName]) -> str:
    return ", ".join(POLLUTANTS[name].label for name in names)


def _check_together(versions: Sequence[Version]) -> None:
    for name in POLLUTANTS:
        same = [each.manifest.reference for each in versions if each.manifest.pollutant == name]
        if len(same) > 1:
            raise Invalid(
                f"{listing(same)} are of the same pollutant, {_labels([name])}. Name one model "
                "for each pollutant."
            )


def _when(
    connection: Connection,
    question: IndexQuestion,
    versions: Sequence[Version],
    readings: Sequence[Any],
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the question's fields with `latest` as the oldest of the models', and its age."""
    labels = getattr(question, "periods", None)
    text = ";".join(labels or [question.period])
    has_latest = bool(steps(f"{text};{question.issued}"))
    if (has_latest or question.issued or not text) and len({v.length for v in versions}) > 1:
        lengths = listing(f"{each.manifest.reference} is of {each.length}s" for each in versions)
        raise Invalid(
            f"The models' periods differ: {lengths}. Name a period that all of them answer for, "
            "or ask each by itself."
        )

    def newest(number: int) -> int:
        when = with_latest(connection, versions[number], "latest", readings[number])
        return Period.parse(when.periods, versions[number].manifest.december_before).ordinal

    slowest = min(range(len(versions)), key=newest) if has_latest else 0
    text, issued, age = with_latest(
        connection, versions[slowest], text, readings[slowest], question.issued
    )
    if not text and not getattr(question, "times", None):  # a series, of all that it can be
        coming = issued and min((issues.coming(each, issued) for each in versions), key=len)
        text = ",".join(as_ranges(coming or in_order(p for v in versions for p in v.periods)))
    fields = {"periods": text.split(";")} if labels else {"period": text}
    return fields | {"issued": issued and str(issued)}, age.fields if age else {}


def _covariates(
    question: IndexQuestion, version: Version, versions: Sequence[Version]
) -> dict[str, Any]:
    """Leave out the places' values that only the other models know. Any unknown one is refused."""
    if not (brought := getattr(question, "covariates", None)):
        return {}
    known = {column_name(name) for each in versions for name in each.manifest.covariates}
    of_others = known - set(map(column_name, version.manifest.covariates))
    return {"covariates": {n: v for n, v in brought.items() if column_name(n) not in of_others}}
