"""Which devices fits may use. A GPU is trusted only after a few training steps on it agree with the CPU's."""

import json
import logging
import os
import re
import shutil
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import NamedTuple

import torch

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.members.neural import trial

log = logging.getLogger(__name__)

_SECONDS = 180
_TOLERANCE = 0.02
"""As a share of what the steps take off the loss."""


class Gpus(NamedTuple):
    proved: tuple[str, ...] = ()
    refused: tuple[str, ...] = ()
    """Why each of the others is not used."""


def devices_for(setting: str) -> tuple[str, ...]:
    """The devices that the setting `device` allows: the proved GPUs, or else the CPU."""
    if setting == "cpu":
        return ("cpu",)
    gpus = find_gpus()
    if setting == "cuda" and not gpus.proved:
        reasons = " ".join(gpus.refused) or "torch finds no GPU."
        raise TapestryError(f'device is "cuda", but no GPU works. {reasons} Or set device = "auto".')
    for reason in gpus.refused:
        log.warning("%s Fitting on %s.", reason, ", ".join(gpus.proved) or "the CPU")
    return gpus.proved or ("cpu",)


@cache
def find_gpus() -> Gpus:
    with warnings.catch_warnings(record=True) as caught:  # torch only warns of a driver that is too old.
        warnings.simplefilter("always")
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if count:
        return prove(*(f"cuda:{index}" for index in range(count)))
    if caught:
        return Gpus(refused=(_refusal("The GPU", str(caught[0].message).splitlines()[0]),))
    if shutil.which("nvidia-smi") and torch.version.cuda is None:
        return Gpus(refused=(_refusal("The GPU", f"torch {torch.__version__} is built without CUDA"),))
    return Gpus()


def prove(*devices: str) -> Gpus:
    """Try each device in a process of its own, so that one that crashes or hangs costs nothing else."""
    with ThreadPoolExecutor() as pool:
        faults = list(pool.map(partial(_fault, trial.trial_losses("cpu")), devices))
    return Gpus(
        tuple(device for device, fault in zip(devices, faults, strict=True) if not fault),
        tuple(_refusal(device, fault) for device, fault in zip(devices, faults, strict=True) if fault),
    )


def _fault(expected: list[float], device: str) -> str | None:
    command = [sys.executable, "-P", "-m", trial.__name__, device]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=_SECONDS, env=environment)
    except subprocess.TimeoutExpired:
        return f"a few training steps on it did not end in {_SECONDS} seconds"
    if done.returncode:
        errors = re.findall(r"^[\w.]*Error: (.*)", done.stderr, re.MULTILINE) or [f"status {done.returncode}"]
        return f"a few training steps on it failed ({errors[-1]})"
    found, allowed = json.loads(done.stdout.splitlines()[-1]), _TOLERANCE * abs(expected[0] - expected[1])
    if not all(abs(theirs - ours) <= allowed for theirs, ours in zip(found, expected, strict=True)):
        return f"a few training steps on it gave the losses {found}, and on the CPU {expected}"
    return None


def _refusal(device: str, fault: str) -> str:
    return f"{device} is not used: {fault.rstrip('.')}. Install a torch built for it and its driver."
