"""Reading one whole version of a data set from data.cdc.gov, which runs Socrata."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from tapestry_ops.data.feeds.web import Client, FeedError

_PAGE_ROWS = 50_000
_MOST_ROWS = 500_000
_ATTEMPTS = 3


@dataclass(frozen=True)
class DataSet:
    client: Client
    address: str
    id: str

    def updated(self) -> datetime:
        """When the rows last changed, which is when their version was published."""
        description = json.loads(self.client.get(f"{self.address}/api/views/{self.id}.json"))
        return datetime.fromtimestamp(description["rowsUpdatedAt"], UTC)

    def whole[T](self, read: Callable[[], T], updated: datetime) -> tuple[T, datetime]:
        """`read()` and its version, read again if the rows changed meanwhile: two versions never mix."""
        for _ in range(_ATTEMPTS):
            content, before, updated = read(), updated, self.updated()
            if updated == before:
                return content, updated
        raise FeedError("The data set kept changing while it was read. Try again in a few minutes.")

    def rows(self, query: Mapping[str, str]) -> list[dict[str, Any]]:
        """Every matching row. Only an empty page ends it, because a server may cap the page size."""
        rows: list[dict[str, Any]] = []
        while len(rows) <= _MOST_ROWS:
            paging = {"$order": ":id", "$limit": str(_PAGE_ROWS), "$offset": str(len(rows))}
            page = json.loads(self.client.get(f"{self.address}/resource/{self.id}.json", {**query, **paging}))
            if not isinstance(page, list):
                raise TypeError("a page is a list of rows")
            if not page:
                return rows
            rows += page
        raise FeedError(f"It has over {_MOST_ROWS:,} rows, far more than the feed holds. Check its address.")

    def export(self) -> bytes:
        """The whole data set as CSV, under the columns' display names."""
        return self.client.get(f"{self.address}/api/views/{self.id}/rows.csv", {"accessType": "DOWNLOAD"})
