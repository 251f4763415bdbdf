"""The cells of a user's file: its places, and its values with those that are suppressed."""

import re
import unicodedata
from collections.abc import Iterator

import numpy as np
import pandas as pd

from tapestry_ops.core.geography import Geography, Place
from tapestry_ops.core.locations import UNITED_STATES
from tapestry_ops.data.spellings import is_blank
from tapestry_ops.data.tables import parse_numbers, refuse

_WITHHELD = re.compile(
    r"[*.\u2013-]+|[sx]|supp\w*\.?|masked|redacted|censored|missing|n\.a\.?", re.IGNORECASE
)
_BOUNDED = re.compile(
    r"(?P<sign><=?|\u2264|(?:less than|fewer than|under)|[01] ?(?:-|\u2013|to)(?= ?\d+$)) ?(.+)"
)
_LARGEST = 1e15


def read_values(column: "pd.Series[str]") -> tuple[pd.DataFrame, bool]:
    """`value` and `is_bounded`, and whether they are written with a percent sign, so that 1.5% is 1.5.

    A cell such as `<5` or `1-4` counts as the middle of what it allows, and one such as `*` as missing.
    """
    codes, texts = column.factorize()
    signs, bare = zip(*map(_split, texts), strict=True)
    firsts = column.index[np.unique(codes, return_index=True)[1]]
    distinct = pd.Series([text.removesuffix("%").strip() for text in bare], firsts, name=column.name)
    with_commas = distinct[distinct.str.contains(",")]
    if with_commas.str.fullmatch(r"[1-9]\d{0,2}(,\d{3})+").all() and distinct.str.fullmatch(r"\d{3}").any():
        distinct = distinct.str.replace(",", "")  # Beside 950, and never 1,42, that 1,420 is no fraction.
    distinct.attrs = column.attrs
    numbers, sign = parse_numbers(distinct).to_numpy(), np.array(signs)
    for text in texts[(numbers < 0) | (numbers > _LARGEST)]:
        refuse(column, text, "is no count, rate or percentage. If it means no report, leave the cell blank.")
    is_percent = np.array([text.endswith("%") for text in bare])
    for text in texts[~is_percent & (numbers > 0) & is_percent.any()]:
        refuse(column, text, "has no % sign, where others have. Keep one kind of value in a file.")

    exact = numbers[(sign == "") & ~np.isnan(numbers)]
    step = float((exact % 1 == 0).all() and not is_percent.any())
    lowest = np.where(sign == "1", 1, step * (exact == 0).any() * (sign != "0"))
    highest = np.maximum(numbers - step * (sign == "<"), 0)
    values = np.where(sign == "", numbers, (np.minimum(lowest, highest) + highest) / 2)
    return pd.DataFrame({"value": values[codes], "is_bounded": (sign != "")[codes]}, column.index), bool(
        is_percent.any()
    )


def _split(text: str) -> tuple[str, str]:
    """How a cell is bounded (below `<`, up to `=`, or from `0` or `1` up to), and its number."""
    if found := _BOUNDED.fullmatch(text.lower()):
        sign = found["sign"]
        return sign[0] if sign[0] in "01" else "=" if sign in ("<=", "\u2264") else "<", found[2]
    return "", "" if _WITHHELD.fullmatch(text) else text


def read_places(table: pd.DataFrame) -> tuple[Geography, "pd.Series[int]", list[str]]:
    """The places in order of name, each row's position among them, and notes.

    Capitals, spacing and full stops do not tell places apart. Two states do, and then join the names.
    """
    names, states = table["location"], table["state"]
    for name in names.unique():
        if not name:
            refuse(names, name, "names no place. Fill in every row, and unmerge any merged cells.")
        if "\N{REPLACEMENT CHARACTER}" in name:
            refuse(names, name, "has a letter that is not UTF-8. Open the file, and save as UTF-8 CSV.")
    keys = names.map({name: _plain(name) for name in names.unique()})
    stated = states.map({text: None if is_blank(text) else _plain(text) for text in states.unique()})
    found = stated.map({text: UNITED_STATES.find(text) for text in stated.dropna().unique()})
    # In Australia, WA is not Washington.
    found = found.where(found.isin(UNITED_STATES.parts) & (found.count() > 2 / 3 * stated.count()))
    rows = pd.DataFrame({"key": keys, "name": names, "population": parse_numbers(table["population"])})
    elsewhere = stated.mask(found.notna().groupby(keys).transform("any")).dropna().astype(str)
    state = found.astype(object).where(found.notna(), "(" + elsewhere.str.upper() + ")")
    rows["state"] = state.where(state.notna(), state.groupby(keys).transform("first")).where(pd.notna, "")
    groups = rows.groupby(["key", "state"])
    spellings = rows.value_counts(["key", "state", "name"], sort=False).sort_index().groupby(["key", "state"])
    places = tuple(_places(pd.DataFrame(spellings.idxmax().tolist()), groups["population"].last()))
    unknown = ", ".join(sorted(states[elsewhere.index].unique())[:5])
    notes = [f"Not taken as a US state, so no state's forecast is used: {unknown}."] if unknown else []
    return Geography(places).with_siblings(), groups.ngroup(), notes


def _plain(text: str) -> str:
    words = unicodedata.normalize("NFKC", text).casefold().split()
    return " ".join("".join(filter(str.isprintable, word)).rstrip(".") for word in words)


def _places(spelled: pd.DataFrame, populations: "pd.Series[float]") -> Iterator[Place]:
    is_shared = spelled.duplicated(0, keep=False)
    for (_, state, name), shared, size in zip(spelled.to_numpy(), is_shared, populations, strict=True):
        name = f"{name}, {UNITED_STATES.names.get(state, state[1:-1])}" if shared else name
        parent = state if state in UNITED_STATES.parts else None
        yield Place(name, name, population=size if size > 0 else None, parent=parent)
