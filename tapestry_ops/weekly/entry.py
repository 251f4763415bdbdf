"""An entry: one of the team's models in one round of one hub, and how far its file has got."""

import hashlib
import logging
import shutil
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Self

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.files import sha256
from tapestry_ops.engine.files import Source, Written, write_forecast
from tapestry_ops.hub.config import rules_in
from tapestry_ops.hub.rounds import Round
from tapestry_ops.weekly.faults import explain
from tapestry_ops.weekly.records import Receipt, Receipts, RoundState, Stage, round_state_path
from tapestry_ops.workspace.models import Model, models_of
from tapestry_ops.workspace.provenance import Provenance, beside
from tapestry_ops.workspace.workspace import Hub, Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    workspace: Workspace
    hub: Hub
    model: Model
    round: Round
    dry_run: bool = False

    @classmethod
    def of(cls, workspace: Workspace, hub: Hub, name: str, round_: Round, dry_run: bool = False) -> Self:
        """Only this model's ensemble is read, so that a mistake in another's cannot stop it."""
        alone = hub.settings.model_copy(update={"models": {name: hub.settings.models[name]}})
        (model,) = models_of(workspace, replace(hub, settings=alone), round_.reference_date)
        return cls(workspace, hub, model, round_, dry_run)

    @property
    def out(self) -> Path:
        if self.dry_run:
            return self.workspace.trials / "dry-run" / self.hub.name
        return self.workspace.submissions(self.hub)

    @property
    def file(self) -> Path:
        return self.model.file_in(self.out, self.round.reference_date)

    @property
    def provenance_file(self) -> Path:
        return beside(self.file, "provenance")

    @property
    def page(self) -> Path:
        return self.model.page_in(self.out, self.round.reference_date)

    @property
    def sent_folder(self) -> Path:
        return self.out / "sent" / self.file.stem

    @property
    def state_file(self) -> Path:
        return round_state_path(self.workspace, self.hub.name, self.model.id, self.round.reference_date)

    @cached_property
    def path_in_hub(self) -> str:
        rules = self.hub.repository.snapshot(datetime.now(UTC))
        return f"{rules_in(rules).model_output_dir}/{self.model.id}/{self.file.name}"

    @property
    def is_held(self) -> bool:
        return self.round.reference_date in self.hub.settings.hold

    def sent_copy(self, file_sha256: str) -> Path:
        return self.sent_folder / f"{file_sha256[:16]}.csv"

    def write(self, source: Source) -> Written:
        """The one way in which a submission is made. The caller holds the submissions lock, and draws."""
        written = write_forecast(source, self.model, self.out, "trial" if self.dry_run else "live")
        log.info("%s", written.provenance.summary())
        return written

    def draw(self, written: Written) -> None:
        """A failure only warns: the page is never worth a round, and the next run tries again."""
        try:
            from tapestry_ops.report.review_page import write_review_page

            write_review_page(self.workspace, self.hub, self.model, written, self.page)
        except Exception as error:
            log.warning("The review page of %s was not drawn. %s", self.file.stem, explain(error))

    def provenance(self) -> Provenance | None:
        """The record of the file, if both are there and belong together."""
        try:
            provenance = Provenance.read(self.provenance_file)
            return provenance if provenance.file_sha256 == sha256(self.file) else None
        except (FileNotFoundError, TapestryError):
            return None

    def receipts(self) -> tuple[Receipt, ...]:
        return (Receipts.read(self.sent_folder / "receipts.json") or Receipts()).receipts

    def add_receipt(self, receipt: Receipt) -> None:
        """Receipts that cannot be read are the only record of earlier pushes, so they are kept aside."""
        path = self.sent_folder / "receipts.json"
        if path.exists() and Receipts.read(path) is None:
            shutil.copyfile(path, path.with_name(f"receipts-damaged-{sha256(path)[:8]}.json"))
        Receipts(receipts=(*self.receipts(), receipt)).write(path)

    def _damaged_receipts(self) -> str:
        damaged = [
            path for path in sorted(self.sent_folder.glob("receipts*.json")) if not Receipts.read(path)
        ]
        return f"earlier receipts are damaged, and are kept in {damaged[0]}" if damaged else ""

    def sha256_in_hub(self) -> str | None:
        try:
            content = self.hub.repository.holds(self.path_in_hub)
        except TapestryError:  # An offline node's partial clone cannot show a file that it has not seen.
            return None
        return None if content is None else hashlib.sha256(content).hexdigest()

    def state(self, unmade: Stage = "failed", reason: str = "", error: str | None = None) -> RoundState:
        """Read from the files, so it is right after a crash. `unmade` is the stage if there is no file."""
        provenance, now = self.provenance(), datetime.now(UTC)
        to_follow = provenance.to_follow if provenance else ()
        stage, delivery = self._delivery(provenance) if provenance else (unmade, "")
        return RoundState(
            hub=self.hub.name,
            model_id=self.model.id,
            reference_date=self.round.reference_date,
            deadline=self.round.next_deadline(now, bool(to_follow)),
            checked=now,
            stage=stage,
            detail="; ".join(filter(None, [delivery, reason, self._damaged_receipts()])),
            file_sha256=provenance and provenance.file_sha256,
            fallback=provenance and provenance.fallback,
            to_follow=to_follow,
            flags=len(provenance.flags) if provenance else 0,
            needs_look=provenance.needs_look if provenance else (),
            left_out=provenance.left_out if provenance else (),
            withheld="shadow" if self.model.shadow else "held" if self.is_held else None,
            error=error,
        )

    def _delivery(self, provenance: Provenance) -> tuple[Stage, str]:
        in_hub, receipts = self.sha256_in_hub(), self.receipts()
        last = receipts[-1] if receipts else None
        is_last = last is not None and last.file_sha256 == provenance.file_sha256
        # A forecast that has gone back to the hub's version must still replace a correction on its way.
        if in_hub == provenance.file_sha256 and (last is None or is_last):
            return "done", "the hub holds this file"
        if last and is_last:
            return (
                ("sent", last.link) if last.is_requested else ("pushed", f"open the request at {last.link}")
            )
        if in_hub:
            return "ready", "the hub holds another version"
        return "ready", "an earlier version was sent" if last else ""
