"""The live feeds, and how each is polled for a release that we do not hold yet."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from tapestry_ops.core.signals import Kind
from tapestry_ops.data.feeds import tables
from tapestry_ops.data.feeds.socrata import DataSet
from tapestry_ops.data.feeds.web import Client, FeedError
from tapestry_ops.data.release import Release


@dataclass(frozen=True)
class CdcFeed:
    name: str
    """The `source` of its releases."""
    data_set: str
    read: Callable[[DataSet], tables.Tables]

    def poll(self, client: Client, address: str, is_held: Callable[[datetime], bool]) -> list[Release] | None:
        """The current releases, or None, with nothing downloaded, if we hold those of that publication time.

        They are dated by CDC, not by the poll: last Friday's final data, first seen on a Wednesday, must
        not outrank that Wednesday's preliminary data.
        """
        data_set = DataSet(client, address, self.data_set)
        with _understood():
            updated = data_set.updated()
            if is_held(updated):
                return None
            if updated > datetime.now(UTC) + timedelta(days=1):
                raise FeedError(f"It is dated {updated:%Y-%m-%d}, in the future. Check this machine's clock.")
            found, updated = data_set.whole(lambda: self.read(data_set), updated)
        return _releases(found, self.name, updated, self.data_set)


def _read_nhsn(data_set: DataSet) -> tables.Tables:
    return tables.nhsn(data_set.rows({"$select": ",".join(tables.NHSN_COLUMNS)}))


def _read_nssp(data_set: DataSet) -> tables.Tables:
    return tables.nssp(data_set.rows({"$select": ",".join(tables.NSSP_COLUMNS), "$where": "county='All'"}))


SIGNAL_FEEDS: dict[CdcFeed, Kind] = {
    CdcFeed("nhsn-preliminary", "mpgq-jmmr", _read_nhsn): "admissions",
    CdcFeed("nhsn-final", "ua7e-t2fy", _read_nhsn): "admissions",
    CdcFeed("nssp", "rdmq-nq56", _read_nssp): "ed",
}
FLUSURV = CdcFeed("flusurv", "kvib-3txy", lambda data_set: tables.flusurv(data_set.export()))


def poll_kinsa(client: Client, address: str) -> list[Release]:
    """Kinsa's file is small and states no publication time, so it is read each time and dated by the poll."""
    with _understood():
        found = tables.kinsa(client.get(address))
    return _releases(found, "kinsa", datetime.now(UTC), "Kinsa Insights via PopHIVE")


def _releases(found: tables.Tables, source: str, published: datetime, label: str) -> list[Release]:
    return [
        Release(series, source, published, label, table)
        for series, table in found.items()
        if table["value"].notna().any()
    ]


@contextmanager
def _understood() -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, OverflowError, EOFError, OSError, zlib.error) as error:
        raise FeedError(
            f"Its reply is not laid out as expected ({type(error).__name__}). "
            "Try again later; if this lasts, check the address under [feeds]."
        ) from None
