from fastapi import APIRouter

from hazegrid.api.access import Store

router = APIRouter(tags=["Health"])


@router.get("/healthz")
async def alive() -> dict[str, str]:
    return {"status": "alive"}


@router.get("/readyz")
def ready(storage: Store) -> dict[str, str]:
    """Answers 503 while the database cannot be reached."""
    storage.database.check()
    return {"status": "ready"}
