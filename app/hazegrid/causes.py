"""Stable names for the causes of errors and of null estimates, for programs to act on."""

from typing import Self

TYPE_PREFIX = "urn:hazegrid:"

MEANINGS = {
    # The request
    "invalid_field": "A field is missing, unknown, repeated or of the wrong form.",
    "invalid_input": "The request or its file cannot be used, for a cause that has no other name.",
    "over_limit": "The request or its file is over a limit. Split it.",
    "idempotency_key_reused": "The `Idempotency-Key` came with another request before.",
    "key_needed": "No key was sent, and this route or this much work needs one.",
    "bad_key": "The key is unknown, or has been revoked.",
    "key_expired": "The key has passed its date.",
    "forbidden": "The key may not do this.",
    "rate_limited": "There are too many requests. Wait for `Retry-After`.",
    "too_many_jobs": "The key has too many queued jobs. Wait for some to end.",
    # What is stored
    "no_route": "There is no such path, or it does not take this method.",
    "unknown_model": "There is no such model.",
    "unknown_version": "The model has no such version or alias.",
    "unknown_station": "There is no such station.",
    "no_map_yet": "The production version has no such map yet.",
    "not_found": "Something else that was named does not exist.",
    "expired": "It existed, and was deleted for its age.",
    "in_use": "It cannot be deleted, since something else needs it.",
    "station_moved": "The file puts a station at another place. Give `on_move`.",
    "stale_map": "The map's inputs have changed. Ask for the map again.",
    "concurrent_change": "Another request or a job changed the same thing. Try again.",
    "conflict": "The request conflicts with stored data in another way.",
    # A period
    "wrong_period_length": "The version does not answer for periods of this length.",
    "too_few_readings": "Too few stations have a value in the period. More may still arrive.",
    "missing_layer": "A covariate has no suitable layer for the period.",
    "untrained_period": "The version can answer this only for the periods of its training.",
    "other_basis": "The readings are at other reference conditions than the version's.",
    "needs_retraining": "A covariate has another kind or unit than in the training.",
    "no_forecast": "The version does not forecast this period from this issue time.",
    "low_coverage": "Under 75% of the time of a mean has an estimate.",
    # A place
    "out_of_reach": "The place is too far from every station.",
    "outside_grid": "The place is outside the grid that the model works on.",
    "missing_covariate": "A covariate has no value at the place.",
    "no_estimate": "The model has no value at the place, for another cause.",
    # An index
    "no_concentration": "The period has no estimate at the place, or no usable reading.",
    "too_few_hours": "Too few of the hours that the index is of have a value.",
    "too_few_pollutants": "A pollutant that the index needs has no sub-index.",
    "uncorrected_sensor": "The station is a low-cost sensor, whose readings are not corrected.",
    # A cohort's row, or a track
    "gap": "The days lie between two of the person's addresses.",
    "no_address": "The days lie outside the person's address history.",
    "no_place": "The address has no coordinates.",
    "failed_geocode": "The address is at 0, 0.",
    "refused_period": "The version refuses the days' periods.",
    "empty_window": "The window or the track lasts no time.",
    # The service
    "unavailable": "The service cannot answer now. Try again shortly.",
    "job_cancelled": "The job was cancelled.",
    "job_over_limit": "The job was stopped at its limit of time or memory.",
    "job_interrupted": "The job could not run to its end. Send it again.",
    "out_of_memory": "The service ran out of memory. Ask for less at a time.",
    "damaged_file": "A stored file is damaged or missing. An admin can run `hazegrid verify`.",
    "disk_full": "The service's disk is full.",
    "internal_error": "The service has a fault, which is in its log.",
}

_BY_STATUS = {
    401: "bad_key",
    403: "forbidden",
    404: "not_found",
    409: "conflict",
    410: "expired",
    413: "over_limit",
    429: "rate_limited",
    503: "unavailable",
    507: "disk_full",
}


def general(status: int) -> str:
    """Return the cause of an error with this HTTP status that names no other."""
    return _BY_STATUS.get(status, "invalid_input" if status < 500 else "internal_error")


def table() -> str:
    """Return the causes as a table in Markdown."""
    rows = (f"| `{name}` | {meaning} |" for name, meaning in MEANINGS.items())
    return "\n".join(["| Name | Cause |", "|---|---|", *rows])


class Reason(str):
    """A sentence on why there is no estimate, with the name of its cause."""

    cause: str

    def __new__(cls, text: str, cause: str = "no_estimate") -> Self:
        reason = super().__new__(cls, text)
        reason.cause = cause
        return reason
