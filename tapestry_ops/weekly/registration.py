"""Getting a model's metadata into its hub."""

from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.hub.config import METADATA_DIR
from tapestry_ops.weekly.proposal import propose, stage
from tapestry_ops.workspace.metadata import own_file, placeholders, registered_file
from tapestry_ops.workspace.workspace import Hub, Workspace


def unsent_metadata(workspace: Workspace, hub: Hub, model: str) -> dict[str, Path]:
    """The workspace's file by its path in the hub, unless the hub says the same. It must be filled in."""
    ours, theirs = own_file(workspace, hub, model), registered_file(workspace, hub, model)
    if ours is None and theirs is None:
        raise TapestryError("The model has no metadata. Run `tapestry-ops fetch`, which writes a template.")
    if ours is None:
        return {}
    if unfilled := placeholders(ours):
        if theirs:  # The model was registered from elsewhere, and the template never used.
            return {}
        raise TapestryError(f"{ours} still has placeholders. Fill in {', '.join(unfilled)}.")
    if theirs and yaml.safe_load(theirs.read_bytes()) == yaml.safe_load(ours.read_bytes()):
        return {}
    return {f"{METADATA_DIR}/{(theirs or ours).name}": ours}


def register(workspace: Workspace, hub: Hub, model: str) -> str:
    """Send the metadata in a pull request of their own. Returns where they stand."""
    model_id = workspace.model_id(model)
    if not (sources := unsent_metadata(workspace, hub, model)):
        return f"{hub.name} {model_id}: the hub holds its metadata"
    with TemporaryDirectory(prefix="tapestry-") as folder:
        files, title = stage(hub, sources, Path(folder)), f"Metadata of {model_id}"
        _, link, is_requested = propose(workspace, hub, f"metadata-{model_id}", files, title, f"{title}.")
    return (
        f"{hub.name} {model_id}: metadata {'sent;' if is_requested else 'pushed; open the request at'} {link}"
    )
