from hazegrid.api.http.access import Store, needs, resource
from hazegrid.api.http.paging import Listing, Paging
from hazegrid.api.http.queries import Id
from hazegrid.store.access import audit

router = resource("Keys")


@router.get("/audit", openapi_extra=needs("admin"))
def list_changes(
    storage: Store, paging: Paging, action: str | None = None, key_id: Id | None = None
) -> Listing[audit.Entry]:
    """List who imported, trained, promoted or deleted what, newest first."""
    return paging.listing(storage.read(audit.listed, paging.page, action=action, key_id=key_id))
