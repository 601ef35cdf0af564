"""A version's methods, as a paragraph for a paper. It says only what the manifest records."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hazegrid.science import models
from hazegrid.science.pollutants import POLLUTANTS
from hazegrid.science.time.periods import as_ranges, expand
from hazegrid.science.validation.agreement import Agreement
from hazegrid.science.validation.scheme_scores import SchemeScores
from hazegrid.store.models.manifest import Manifest

# By the words that cite them.
_REFERENCES = {
    "Brunsdon et al. 1996": "Brunsdon C, Fotheringham AS, Charlton ME (1996). Geographically "
    "weighted regression: a method for exploring spatial nonstationarity. Geographical Analysis "
    "28, 281-298. doi:10.1111/j.1538-4632.1996.tb00936.x",
    "Geurts et al. 2006": "Geurts P, Ernst D, Wehenkel L (2006). Extremely randomized trees. "
    "Machine Learning 63, 3-42. doi:10.1007/s10994-006-6226-1",
    "Li et al. 2019": "Li, Jin and Li (2019). Exploring spatial influence of remotely sensed PM2.5 "
    "concentration using a developed deep convolutional neural network model. Int. J. Environ. "
    "Res. Public Health 16, 454. doi:10.3390/ijerph16030454",
    "Linnenbrink et al. 2024": "Linnenbrink J, Milà C, Ludwig M, Meyer H (2024). kNNDM CV: k-fold "
    "nearest-neighbour distance matching cross-validation for map accuracy estimation. "
    "Geoscientific Model Development 17, 5897-5912. doi:10.5194/gmd-17-5897-2024",
    "Matheron 1963": "Matheron G (1963). Principles of geostatistics. Economic Geology 58, "
    "1246-1266. doi:10.2113/gsecongeo.58.8.1246",
    "Meyer and Pebesma 2021": "Meyer H, Pebesma E (2021). Predicting into unknown space? "
    "Estimating the area of applicability of spatial prediction models. Methods in Ecology and "
    "Evolution 12, 1620-1633. doi:10.1111/2041-210X.13650",
    "Meyer et al. 2018": "Meyer H, Reudenbach C, Hengl T, Katurji M, Nauss T (2018). Improving "
    "performance of spatio-temporal machine learning models using forward feature selection and "
    "target-oriented validation. Environmental Modelling & Software 101, 1-9. "
    "doi:10.1016/j.envsoft.2017.12.001",
    "Roberts et al. 2017": "Roberts DR et al. (2017). Cross-validation strategies for data with "
    "temporal, spatial, hierarchical, or phylogenetic structure. Ecography 40, 913-929. "
    "doi:10.1111/ecog.02881",
    "Shepard 1968": "Shepard D (1968). A two-dimensional interpolation function for "
    "irregularly-spaced data. Proceedings of the 23rd ACM National Conference, 517-524. "
    "doi:10.1145/800186.810616",
    "Wang et al. 2019": "Wang et al. (2019). Estimation of PM2.5 concentrations in China using a "
    "spatial back propagation neural network. Scientific Reports 9, 13788. "
    "doi:10.1038/s41598-019-50177-1",
    "Yang et al. 2024": "Yang et al. (2024). Estimation of PM2.5 concentration across China based "
    "on multi-source remote sensing data and machine learning methods. Remote Sensing 16, 467. "
    "doi:10.3390/rs16030467",
}
# Each may name the kind's parameters.
_KINDS = {
    "gp": "a Gaussian process over space and covariates, fitted by marginal likelihood",
    "kriging": "kriging (Matheron 1963) with a variogram of {shape} shape",
    "idw": "inverse distance weighting (Shepard 1968) of the nearest stations (k = {k})",
    "sbpnn": "a back-propagation neural network with a spatial lag of the readings "
    "(Wang et al. 2019)",
    "bpnn": "a back-propagation neural network (Wang et al. 2019)",
    "rf": "a random forest of {trees} trees (Yang et al. 2024)",
    "lstm": "a long short-term memory network over {window} periods (Yang et al. 2024)",
    "cnn": "a convolutional neural network (Li et al. 2019)",
    "gwr": "geographically weighted regression (Brunsdon et al. 1996)",
    "sar": "a spatial regression in its {form} form (Wang et al. 2019)",
}
_SCHEMES = {
    "sample": "random values",
    "station": "random stations",
    "block": "spatial blocks of {block_degrees:g}° (Roberts et al. 2017)",
    "buffer": "spatial blocks of {block_degrees:g}° with a buffer of {buffer_km:g} km "
    "(Roberts et al. 2017)",
    "block_time": "spatial blocks of {block_degrees:g}° and periods together (Meyer et al. 2018)",
    "time": "whole periods",
    "attribute": "stations by their {attribute}",
    "map": "clusters of stations as far from the others as the map's cells are "
    "(Linnenbrink et al. 2024)",
}
_PARTS = {
    "level": "each place's long-term level",
    "slow": "its slow changes",
    "day": "the rest of each period",
    "anomaly": "each period's departure from it",
    "recent": "each place's weighted mean of the last 24 hours",
    "hour": "the hour's departure from it",
}


@dataclass(frozen=True)
class Methods:
    paragraph: str
    references: list[str]


def methods(manifest: Manifest, agreements: Sequence[Agreement]) -> Methods:
    """Write the paragraph. `agreements` go with the manifest's validations."""
    sentences = [*_data(manifest), *_model(manifest)]
    if manifest.validation:
        sentences.append("In validation, the whole model was fitted again for each fold.")
    for scores, agreement in zip(manifest.validation, agreements, strict=True):
        sentences += _validation(manifest, scores, agreement)
    paragraph = " ".join([*sentences, *_uncertainty(manifest)])
    return Methods(paragraph, [entry for words, entry in _REFERENCES.items() if words in paragraph])


def _and(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _data(m: Manifest) -> Iterator[str]:
    pollutant = POLLUTANTS[m.pollutant]
    asked = expand([*m.periods, *m.skipped_periods], m.december_before)
    ranges = [each.replace("..", " to ") for each in as_ranges(asked)]
    when = _and(ranges)
    if len(ranges) > 3:
        when = f"{len(asked):,} {asked[0].length}s from {asked[0]} to {asked[-1]}"
    yield (
        f"{pollutant.label}, as {pollutant.meaning(asked[0].length)}, was modelled for {when} "
        f"with Hazegrid {m.libraries['hazegrid']}."
    )
    if m.target:
        yield f"The model learned from {m.rows:,} cells of the layer {m.target.variable.name}."
        return
    yield (
        f"The model was fitted to {m.rows:,} value{'s' * (m.rows != 1)} from {m.stations:,} "
        f"monitoring station{'s' * (m.stations != 1)}."
    )
    if m.skipped_periods:
        empty = len(m.skipped_periods)
        yield f"Of the {len(asked):,} {asked[0].length}s, {empty:,} had no readings."
    if m.quality and (left_out := m.quality.flagged + m.quality.unconfirmed):
        yield f"Quality control kept {left_out:,} readings out of the fit and the scores."


def _model(m: Manifest) -> Iterator[str]:
    params = dict(models.configure(m.kind, m.params))
    yield f"The method was {_auto(m) if m.kind == 'auto' else _KINDS[m.kind].format(**params)}."
    if params.get("slv"):
        yield "The readings of the nearest stations were an input."
    if names := [variable.name for variable in m.variables]:
        yield f"The covariate{'s were' if len(names) > 1 else ' was'} {_and(names)}."
    if m.screening:
        yield (
            f"These were chosen from {len(m.screening)} by their GeoDetector q and collinearity, "
            "and the choice was repeated in each fold."
        )


def _auto(m: Manifest) -> str:
    weights = {each["name"]: each["weight"] for each in m.fitted.get("candidates", [])}
    if "kernels" not in m.fitted:
        used = [f"{name} {weight:.2f}" for name, weight in weights.items() if weight]
        return f"a weighted mean of estimators, with the weights {_and(used)}"
    kernels = set(m.fitted["kernels"]) - ({"anomaly"} if "day" in m.fitted["kernels"] else set())
    text = "a Gaussian process on a logarithmic scale"
    if len(parts := [words for name, words in _PARTS.items() if name in kernels]) > 1:
        text = f"a sum of Gaussian processes on a logarithmic scale, for {_and(parts)}"
    if "recent" in kernels:
        text += "; no estimate used a later hour"
    if weight := weights.get("trees"):
        where = "level" if len(parts) > 1 else "estimate"
        text += (
            f"; extremely randomised trees (Geurts et al. 2006) made {weight:.0%} of the {where}"
        )
    if weight := weights.get("kriging"):
        text += f"; kriging with a linear drift in the covariates made {weight:.0%}"
    return text


def _validation(m: Manifest, scores: SchemeScores, agreement: Agreement) -> Iterator[str]:
    if scores.rmse is None:
        return
    how = f"Cross-validation in {scores.folds} folds"
    if scores.holdout:
        how = f"One split of {scores.holdout:.0%}"
    figures = {
        "R² {:.2f}": scores.r2,
        "spatial R² {:.2f}": None if agreement.r2_temporal is None else agreement.r2_spatial,
        "temporal R² {:.2f}": agreement.r2_temporal,
        f"RMSE {{:.2f}} {m.unit}": scores.rmse,
        "a slope of {:.2f} for estimates on readings": agreement.slope,
    }
    stated = [text.format(value) for text, value in figures.items() if value is not None]
    what = _SCHEMES[scores.scheme].format(**dict(scores))
    yield f"{how} that held out {what} gave {_and(stated)}."
    if m.kind != "idw" and scores.idw.rmse is not None:
        yield f"Inverse distance weighting had an RMSE of {scores.idw.rmse:.2f} there."
    needs = models.configure(m.kind, m.params).needs
    if scores.scheme in ("time", "block_time") and needs.readings and not needs.lead:
        yield "The other stations' readings of a held-out period were inputs to its estimates."


def _uncertainty(m: Manifest) -> Iterator[str]:
    if not m.headline:
        yield "The model was not validated."
    if m.by_distance:
        yield "Prediction intervals were calibrated on held-out errors, by distance to a station."
    if m.headline and m.headline.coverage is not None:
        yield (
            f"The 90% intervals held {m.headline.coverage:.0%} of the values held out by "
            f"{m.headline.attribute or m.headline.scheme}."
        )
    if m.skipped_periods and m.empty_days:
        yield "Short runs of days without readings were estimated from the days around them."
    if m.headline:
        yield (
            "Estimates outside the area of applicability (Meyer and Pebesma 2021) were marked, "
            "and not removed."
        )
