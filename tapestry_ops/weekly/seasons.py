"""Telling a quiet off season from a hub whose new season we have not seen."""

from collections.abc import Sequence
from datetime import datetime

from tapestry_ops.core.weeks import WEEK
from tapestry_ops.hub.rounds import Round
from tapestry_ops.weekly.records import eastern

_WINTER = (11, 12, 1, 2, 3)
_LONGEST_BREAK = 4 * WEEK


def winter_alarm(coming: Sequence[Round], now: datetime) -> str | None:
    """`coming` are the rounds not yet closed, by deadline."""
    if now.month not in _WINTER or (coming and coming[0].deadline - now < _LONGEST_BREAK):
        return None
    return (
        "It is winter, and the hub lists no round in the next four weeks. Check that its `source` is right "
        "and up to date (a local clone needs `git pull`), and look for an announcement from the hub."
    )


def no_round_open(coming: Sequence[Round]) -> str:
    if not coming:
        return "no round is open, and none is announced"
    return f"no round is open; the next is {coming[0].reference_date}, due {eastern(coming[0].deadline)}"
