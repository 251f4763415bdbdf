"""A geography: the places that a hub or a user forecasts. `locations.py` has the United States."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Self

from tapestry_ops.core.errors import UsageError


@dataclass(frozen=True)
class Place:
    code: str
    name: str
    aliases: tuple[str, ...] = ()
    """Other ways in which people write it."""
    population: float | None = None
    neighbours: tuple[str, ...] = ()
    parent: str | None = None
    """The FIPS code of the US state in which a local place lies."""


@dataclass(frozen=True)
class Geography:
    """Places in a fixed order. `total` is the code of the one that covers all the others, if any does."""

    places: tuple[Place, ...]
    total: str | None = None

    @cached_property
    def codes(self) -> tuple[str, ...]:
        return tuple(place.code for place in self.places)

    @cached_property
    def parts(self) -> tuple[str, ...]:
        """Every code but the total's."""
        return tuple(code for code in self.codes if code != self.total)

    @cached_property
    def names(self) -> dict[str, str]:
        return {place.code: place.name for place in self.places}

    @cached_property
    def populations(self) -> dict[str, float]:
        return {place.code: place.population for place in self.places if place.population}

    @cached_property
    def neighbours(self) -> dict[str, tuple[str, ...]]:
        return {place.code: place.neighbours for place in self.places}

    @cached_property
    def parents(self) -> dict[str, str]:
        return {place.code: place.parent for place in self.places if place.parent}

    def find(self, text: str) -> str | None:
        """The code of the one place with this code, name or alias, whatever the case and the spacing."""
        return text if text in self.names else self._spellings.get(_plain(text))

    def code_of(self, text: str) -> str:
        """Like `find`, but a place that is not here is an error."""
        if code := self.find(text):
            return code
        near = get_close_matches(text.title(), self.names.values(), cutoff=0)
        raise UsageError(f"There is no location {text!r}. The nearest names are {'; '.join(near)}.")

    def select(self, codes: Iterable[str]) -> Self:
        """These places, in this order."""
        by_code = {place.code: place for place in self.places}
        chosen = {code: by_code[code] for code in codes}
        return replace(
            self, places=tuple(chosen.values()), total=self.total if self.total in chosen else None
        )

    def with_populations(self, populations: Mapping[str, float]) -> Self:
        places = (replace(place, population=populations.get(place.code) or None) for place in self.places)
        return replace(self, places=tuple(places))

    def with_siblings(self) -> Self:
        """Each place that has a parent gets the four largest others under it as its neighbours."""
        largest = defaultdict(list)
        for place in sorted(self.places, key=lambda place: (-(place.population or 0), place.code)):
            largest[place.parent].append(place.code)

        def placed(place: Place) -> Place:
            others = [code for code in largest[place.parent][:5] if code != place.code]
            return replace(place, neighbours=tuple(others[:4])) if place.parent else place

        return replace(self, places=tuple(map(placed, self.places)))

    @cached_property
    def _spellings(self) -> dict[str, str]:
        meanings = defaultdict(set)
        for place in self.places:
            for spelling in (place.code, place.name, *place.aliases):
                meanings[_plain(spelling)].add(place.code)
        return {spelling: codes.pop() for spelling, codes in meanings.items() if len(codes) == 1}


def _plain(text: str) -> str:
    return " ".join(text.split()).casefold().removesuffix(".0")
