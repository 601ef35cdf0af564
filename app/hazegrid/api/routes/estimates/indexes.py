from hazegrid.api.http.access import resource
from hazegrid.api.http.paging import Listing, Paging
from hazegrid.science.pollutants import PollutantName
from hazegrid.science.standards.indexes import INDEXES, Index

router = resource("Indexes")


@router.get("/indexes")
def list_indexes(paging: Paging, pollutant: PollutantName | None = None) -> Listing[Index]:
    """List the air quality indexes, with their categories, colours, averages and breakpoints.

    With `pollutant`, only that one's rules are listed, and only the indexes that cover it.
    """
    listed = [
        index.model_copy(update={"rules": rules})
        for index in INDEXES.values()
        if (rules := [rule for rule in index.rules if pollutant in (None, rule.pollutant)])
    ]
    return paging.listing(listed[paging.slice])
