import asyncio

from fastapi import APIRouter

from hazegrid.api.http import problems
from hazegrid.api.http.context import Shared
from hazegrid.errors import Unavailable

router = APIRouter(tags=["Health"], responses=problems.RESPONSES)

_PATIENCE_SECONDS = 5


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """Answer 200 as long as the process runs."""
    return {"status": "alive"}


@router.get("/readyz")
async def ready(context: Shared) -> dict[str, str]:
    """Answer 200 if the database and the file store can be used, and 503 if not."""
    try:
        await asyncio.wait_for(context.readiness.get(()), _PATIENCE_SECONDS)
    except TimeoutError:
        raise Unavailable("The database or the file store does not answer.") from None
    return {"status": "ready"}
