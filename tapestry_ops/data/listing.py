"""Every release that the archive has seen, with what became of it."""

from collections import defaultdict
from datetime import date
from typing import Literal

from pydantic import BaseModel

from tapestry_ops.data.catalogue import Catalogue
from tapestry_ops.data.release import Instant, Retraction


class Listed(BaseModel):
    id: str
    series: str
    source: str
    published: Instant
    label: str
    """The imported file, the hub's commit or the data set."""
    status: Literal["in use", "retracted", "quarantined"]
    reason: str | None = None
    first_week: date | None = None
    last_week: date | None = None
    values: int | None = None
    record: list[Retraction] = []
    """Each time that it was retracted or restored."""


def list_releases(catalogue: Catalogue) -> list[Listed]:
    """In order of publication, so that of two in use the lower overrules the higher."""
    retracted, records = catalogue.retracted(), defaultdict(list)
    for line in catalogue.retractions:
        records[line.release].append(line)
    listed = [Listed(**vars(record), status="quarantined") for record in catalogue.quarantined]
    for entry in catalogue.in_order():
        retraction = retracted.get(entry.info.id)
        listed.append(
            Listed(
                **vars(entry.info),
                status="retracted" if retraction else "in use",
                reason=retraction.reason if retraction else None,
                values=entry.stop - entry.start,
                record=records[entry.info.id],
            )
        )
    return sorted(listed, key=lambda release: release.published)
