"""Pinned ensembles: reading and checking their TOML files. No torch here."""

import difflib
import tomllib
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    SerializeAsAny,
    StringConstraints,
    ValidationError,
    model_validator,
)

from tapestry_ops.core.cache import json_digest
from tapestry_ops.core.errors import UsageError
from tapestry_ops.core.geography import Geography
from tapestry_ops.core.locations import LOCATIONS, STATES_AND_US
from tapestry_ops.core.signals import Disease
from tapestry_ops.ensemble.published import Published
from tapestry_ops.members.recipe import Recipe, Section, read_recipe

MIXING_VERSION = 1
"""Raise this when a change alters how the same predictions become a forecast. It retires backtests."""

_PACKAGE = Path(__file__).parents[1]
_PINNED = (_PACKAGE / "pinned", _PACKAGE.parent / "ensembles")
"""Where a wheel keeps the pinned ensembles, and where a checkout does."""

Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]{0,63}$")]
Seeds = Annotated[tuple[Annotated[int, Field(ge=0)], ...], Field(min_length=1, max_length=100)]
Toml = dict[str, Any]


class Ensemble(Section):
    name: Name
    description: str = ""
    disease: Disease | Literal["any"] = "flu"
    combine: Literal["mixture", "average", "skill"] = "mixture"
    seeds: Seeds = tuple(range(42, 52))
    backtest_seeds: Seeds = tuple(range(44, 49))
    first_season: int = 2022
    chain_ladder: bool = False
    """Correct the newest weeks by the last rounds' revisions, before any recipe's own nowcaster."""
    fill_late: bool = True
    """Estimate admissions that are a week behind ED, for members that were not trained on that gap."""
    tail_stretch: float = Field(0.0, ge=0, le=2)
    puerto_rico: bool = False
    covariates: tuple[str, ...] = Field((), max_length=20)
    """Series for the second stage, which corrects the mixed forecast."""
    recipes: dict[Name, Annotated[SerializeAsAny[Recipe], BeforeValidator(read_recipe)]] = Field(
        min_length=1, max_length=100
    )
    published: Published | None = None

    @model_validator(mode="after")
    def _check_seeds(self) -> Self:
        if any(len(set(seeds)) < len(seeds) for seeds in (self.seeds, self.backtest_seeds)):
            raise ValueError("a seed is listed twice")
        return self

    @property
    def locations(self) -> tuple[str, ...]:
        return LOCATIONS if self.puerto_rico else STATES_AND_US

    @property
    def recipe_covariates(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for recipe in self.recipes.values() for name in recipe.covariates))

    @property
    def needs_fluview(self) -> bool:
        return any(recipe.needs_fluview for recipe in self.recipes.values())

    @property
    def digest(self) -> str:
        """Names its settings. A bundle belongs to these, and so outlasts an upgrade."""
        return json_digest([1, self.stated("name", "description", "published")])

    @property
    def key(self) -> str:
        """Names its forecasts: the settings, and the versions of the code. A backtest belongs to this."""
        recipes = self.recipes.values()
        versions = [MIXING_VERSION, *(v for r in recipes for v in (r.fit_version, r.prediction_version))]
        # A recipe's key may take in more than its settings, such as the source of a user's function.
        extended = [r.key for r in recipes if type(r).key is not Recipe.key]
        return (
            json_digest([self.digest, versions, extended]) if extended or max(versions) > 1 else self.digest
        )

    def serving(self, geography: Geography) -> dict[str, Recipe]:
        return {name: recipe for name, recipe in self.recipes.items() if recipe.serves(geography)}

    def first_seeds(self, count: int | None, *, backtest: bool = False) -> tuple[int, ...]:
        seeds = self.backtest_seeds if backtest else self.seeds
        if count is not None and not 1 <= count <= len(seeds):
            raise UsageError(f"{self.name} has {len(seeds)} seeds here. Give --seeds from 1 to {len(seeds)}.")
        return seeds[:count]


def load_ensemble(name_or_path: str | Path, search: Sequence[Path] = (), root: Path = Path()) -> Ensemble:
    """A pinned ensemble, one in a `search` folder, or a TOML file. Its recipes' paths start from `root`."""
    path = _find(str(name_or_path), search)
    try:
        table = _read(path, search, ())
        recipes = _expanded(path, table.get("recipes", {}), table.pop("templates", {}))
        return Ensemble.model_validate(
            table | {"name": path.stem, "recipes": recipes}, context={"root": root}
        )
    except ValidationError as error:
        problems = "; ".join(
            f"{'.'.join(map(str, problem['loc']))}: "
            + ("no such setting" if problem["type"] == "extra_forbidden" else problem["msg"])
            for problem in error.errors()
        )
        raise UsageError(f"{path}: {problems}. Correct it; docs/ensembles.md lists the settings.") from None
    except (AttributeError, TypeError):
        raise UsageError(f"{path}: write each recipe as a table, like [recipes.mine].") from None


def _find(name: str, search: Sequence[Path]) -> Path:
    if name.endswith(".toml") and Path(name).is_file():
        return Path(name)
    known: dict[str, Path] = {}
    for path in (path for folder in (*_PINNED, *search) for path in sorted(folder.glob("*.toml"))):
        first = known.setdefault(path.stem.lower(), path)
        if path.stem.lower() == name.lower() and first.read_bytes() != path.read_bytes():
            raise UsageError(f"{path} has the name of another ensemble, {first}. Rename it.")
    if name.lower() in known:
        return known[name.lower()]
    hint = "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(name.lower(), known, 1))
    raise UsageError(f"There is no ensemble {name!r}.{hint} Give a TOML file or one of: {', '.join(known)}.")


def _read(path: Path, search: Sequence[Path], children: tuple[Path, ...]) -> Toml:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is not UTF-8 TOML: {error}. Correct the file.") from None
    if "extends" not in table:
        return table
    if path in children:
        raise UsageError(f"{path} extends itself. Remove one `extends` line.")
    parent = _read(_find(str(table.pop("extends")), (*search, path.parent)), search, (*children, path))
    kept = {key: value for key, value in parent.items() if key not in ("published", "description")}
    return _weigh_added(path, _merge(kept, table), parent.get("recipes", {}))


def _expanded(path: Path, recipes: Toml, templates: Toml) -> Toml:
    """A recipe may be `like` a template, or like a recipe above it."""
    found: Toml = {}
    for name, recipe in recipes.items():
        found[name] = _expand(path, {**recipe}, found | templates)
    return found


def _expand(path: Path, recipe: Toml, templates: Toml) -> Toml:
    if (like := recipe.pop("like", None)) is None:
        return recipe
    if like not in templates:
        raise UsageError(f'{path}: like = "{like}" names no template. Add [templates.{like}] or correct it.')
    return _merge(templates[like], recipe)


def _weigh_added(path: Path, merged: Toml, inherited: Toml) -> Toml:
    """A recipe that is added with no weight counts as much as the average of those that it joins."""
    recipes, templates = merged.get("recipes", {}), merged.get("templates", {})
    weights = {name: recipe.get("weight") for name, recipe in _expanded(path, recipes, templates).items()}
    usual = fmean([w if isinstance(w, int | float) else 1 for w in map(weights.get, inherited)] or [1])
    added = [name for name in recipes if name not in inherited and weights[name] is None]
    return _merge(merged, {"recipes": {name: {"weight": usual} for name in added}}) if usual != 1 else merged


def _merge(base: Toml, changes: Toml) -> Toml:
    nested = {k: _merge(base[k], v) for k, v in changes.items() if isinstance(v, dict) and k in base}
    return base | changes | nested
