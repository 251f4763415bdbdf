"""A hub's git repository: its files today, and as they stood at any instant."""

import hashlib
import logging
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from tapestry_ops.core.errors import TapestryError, UsageError, without_credentials
from tapestry_ops.core.files import atomic_path
from tapestry_ops.core.series import Disease
from tapestry_ops.hub.config import HubConfig
from tapestry_ops.hub.git import Git, GitError, Version, is_address, is_remote
from tapestry_ops.hub.mirror import Mirror
from tapestry_ops.hub.populations import LOCATIONS_FILE as LOCATIONS_FILE
from tapestry_ops.hub.profile import Profile, read_profile

log = logging.getLogger(__name__)

TASKS = "hub-config/tasks.json"
FLU_ADMISSIONS = "target-data/target-hospital-admissions.csv"
FLU_ED = "target-data/target-ed-visits-prop.csv"
TIME_SERIES = "target-data/time-series.parquet"
TIME_SERIES_FILES = (TIME_SERIES, "target-data/time-series.csv")
LATEST_DATA = "target-data/latest-data.csv"

_MODEL_ID = re.compile(r"\w[\w.+-]*")
_RULES = ("hub-config/", LOCATIONS_FILE)
_WITH_HISTORY = (*_RULES, FLU_ADMISSIONS, FLU_ED, LATEST_DATA)
_CHECKED_OUT = (*_WITH_HISTORY, TIME_SERIES, "model-metadata/")


class HubRepository:
    """`source` is a local clone, which is only ever read, or a URL or bundle file, cloned under `cache`."""

    def __init__(self, source: str, cache: Path, offline: bool) -> None:
        self.source = source
        self.cache = cache
        self.offline = offline
        is_url = is_address(source)
        address = source if is_url else str(Path(source).expanduser().absolute())
        self._is_remote = is_remote(source)
        self._mirror: Mirror | None = None
        if is_url or Path(address).is_file():
            name = hashlib.sha256((source if is_url else Path(source).name).encode()).hexdigest()[:12]
            self._git = Git(cache.absolute() / f"clone-{name}", "file" if offline else None)
            self._mirror = Mirror(self._git, address, _CHECKED_OUT, _WITH_HISTORY)
        else:
            self._git = Git(Path(address), protocols="none")
        self._checked = False
        self._logs: dict[tuple[str, ...], list[Version]] = {}

    def update(self) -> None:
        """Clone or pull, unless the hub is a local clone, or is remote and we are offline."""
        self._checked = False
        vars(self).pop("profile", None)
        if self._mirror and not (self.offline and self._is_remote):
            log.info("Updating the hub from %s", self._shown)
            with self._explained("update", "Check its address, the network and the disk, and try again."):
                self._mirror.update()
        self._check()

    @property
    def path(self) -> Path:
        """The work tree, which is cloned on first use, and again if our copy has lost files."""
        if self._mirror and not self._checked and not self._mirror.is_whole():
            self.update()
        self._check()
        return self._git.folder

    @cached_property
    def profile(self) -> Profile:
        return read_profile(self.path)

    @property
    def disease(self) -> Disease | None:
        return self.profile.disease

    def tip(self) -> tuple[str, datetime]:
        """The newest commit and its time."""
        with self._reading() as git:
            commit, seconds = git.text("log", "-1", "--format=%H %ct", "HEAD", "--").split()
        return commit, datetime.fromtimestamp(int(seconds), UTC)

    def versions(self, *paths: str) -> list[Version]:
        """The first-parent history of the files under `paths`, oldest first."""
        key = (self.tip()[0], *paths)
        if key not in self._logs:
            with self._reading() as git:
                self._logs[key] = git.versions(paths)
        return self._logs[key]

    def contents(self, blobs: Sequence[str]) -> list[bytes]:
        with self._reading() as git:
            return git.blobs(blobs)

    def holds(self, relative_path: str | Path) -> bytes | None:
        """A file's content in the hub's newest commit, or None if it has no such file."""
        with self._reading() as git:
            listed = git.text("ls-tree", "HEAD", "--", Path(relative_path).as_posix()).split()
            return git.blobs([listed[2]])[0] if listed[1:2] == ["blob"] else None

    def snapshot(self, instant: datetime) -> Path:
        """A folder with hub-config/ and locations.csv as they were. A later file has its oldest version."""
        return self.snapshots([instant])[0]

    def snapshots(self, instants: Sequence[datetime]) -> list[Path]:
        versions = self.versions(*_RULES)
        return [self._folder_of(_files_at(versions, instant)) for instant in instants]

    def models(self) -> list[str]:
        """The ids of the models that have forecasts in the hub."""
        with self._reading() as git:
            folders = git.text("ls-tree", "-d", "--name-only", "HEAD", "--", f"{self._output_folder}/")
        return sorted(Path(folder).name for folder in folders.splitlines())

    def forecast_versions(self, model_id: str) -> list[Version]:
        """Every change to a model's forecasts, dated by its merge."""
        if _MODEL_ID.fullmatch(model_id) and (found := self.versions(f"{self._output_folder}/{model_id}/")):
            return found
        raise UsageError(f"There is no folder {model_id}, and no such model in the hub. Check the spelling.")

    def model_output(self, model_id: str) -> Path:
        """The folder of a model's forecasts, downloaded if need be. It is absent if the model has none."""
        if not _MODEL_ID.fullmatch(model_id):
            raise UsageError(f"{model_id!r} is not a model id. Write it like FluSight-ensemble.")
        self.download([f"{model_id}/"], f"{model_id}'s forecasts")
        return self.path / self._output_folder / model_id

    def download(self, patterns: Sequence[str], what: str = "the forecasts") -> None:
        """Bring the forecasts that match these patterns, such as `*/2026-01-10-*`, into our copy."""
        if self._mirror:
            folder = self._output_folder
            with self._explained(f"get {what} from", "Try again where the hub can be reached."):
                self._mirror.widen([f"{folder}/{pattern}" for pattern in patterns])

    @property
    def _output_folder(self) -> str:
        return HubConfig.load(self.path).model_output_dir

    @property
    def _shown(self) -> str:
        return without_credentials(self.source)

    def _folder_of(self, files: dict[str, str]) -> Path:
        """Folders are named by their content and appear whole, so they are safe to share and to reuse."""
        name = hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:16]
        folder = self.cache / "snapshots" / name
        if folder.exists():
            if all((folder / path).is_file() for path in files):
                return folder
            shutil.rmtree(folder, ignore_errors=True)
        draft = folder.with_name(f".{uuid.uuid4().hex}.tmp")
        with self._explained("keep a copy of the rules of", "Check the disk's free space and permissions."):
            try:
                for path, content in zip(files, self.contents(list(files.values())), strict=True):
                    with atomic_path(draft / path) as file:
                        file.write_bytes(content)
                draft.rename(folder)
            except OSError:
                if not folder.exists():
                    raise
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        return folder

    def _check(self) -> None:
        if self._checked:
            return
        folder = self._git.folder
        if self._mirror and self.offline and self._is_remote and not self._mirror.is_whole():
            raise TapestryError(
                f"There is no copy of {self._shown} here yet, and TAPESTRY_OFFLINE is set. "
                "Run `tapestry-ops fetch` once without it, or name a local clone of the hub."
            )
        if not (folder / TASKS).is_file():
            lack = f"it has no {TASKS}" if folder.is_dir() else "there is no such folder"
            raise UsageError(f"{self._shown} is not a hub: {lack}. Give a hub's URL or a clone of it.")
        if not (folder / ".git").exists():
            raise UsageError(
                f"{self._shown} is not a git clone, and a hub's past releases and deadlines are in its "
                "history. Give the hub's URL, or a folder made by `git clone`."
            )
        with self._explained("read", "Clone it again."):
            shallow = self._git.text("rev-parse", "--is-shallow-repository") == "true"
        if shallow:
            raise TapestryError(
                f"{self._shown} is a shallow clone, which lacks the hub's past releases. "
                "Run `git fetch --unshallow` in it, or give the hub's URL instead."
            )
        self._checked = True

    @contextmanager
    def _reading(self) -> Iterator[Git]:
        folder = self.path
        ours = f"Fetch again while online; if that fails, delete {folder}, which is only a copy."
        with self._explained("read", ours if self._mirror else "Use a full clone, or give the hub's URL."):
            yield self._git

    @contextmanager
    def _explained(self, action: str, next_step: str) -> Iterator[None]:
        try:
            yield
        except (GitError, OSError) as error:
            cause = without_credentials(str(error))
            raise TapestryError(
                f"Could not {action} the hub at {self._shown}: {cause}. {next_step}"
            ) from None


def _files_at(versions: Sequence[Version], instant: datetime) -> dict[str, str]:
    blobs: dict[str, str | None] = {}
    for version in versions:
        if version.time <= instant or version.path not in blobs:
            blobs[version.path] = version.blob
    return {path: blob for path, blob in blobs.items() if blob and ".." not in path.split("/")}
