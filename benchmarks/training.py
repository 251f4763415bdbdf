"""The training step and the sampled head, each against its baseline, as ratios from one run.

On a CPU it uses one thread and counts CPU time, so other work on the machine disturbs it little.
"""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from tapestry_ops.demo.run import create_demo_workspace
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.ensemble.device import devices_for
from tapestry_ops.ensemble.fitting import WORKER_ENVIRONMENT
from tapestry_ops.ensemble.spec import load_ensemble
from tapestry_ops.members.neural.batches import Batches, draw_batches, stack
from tapestry_ops.members.neural.fold import Fold, Learner
from tapestry_ops.members.neural.losses import step_loss
from tapestry_ops.members.neural.member import decode_in_chunks
from tapestry_ops.members.neural.network import LATENT, Network
from tapestry_ops.members.neural.pack import Pack
from tapestry_ops.workspace.fetch import fetch

DEVICE = devices_for("auto")[0].partition(":")[0]
RESEARCH = {"draws": 128, "shared_noise": True, "cells": 0}


def seconds(work, repeats=3):
    clock, times = time.perf_counter if DEVICE == "cuda" else time.process_time, []
    for _ in range(repeats + 4 * (DEVICE == "cuda")):  # A GPU step is captured on its fourth call.
        started = clock()
        work()
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        times.append(clock() - started)
    return min(times)


class Bench:
    def __init__(self, plan):
        self.recipe = plan.recipe
        self.learner = Learner(Fold(*plan.fit.args), 0)
        self.episodes = self.learner.histories.typical
        self.network = Network(self.recipe, self.episodes.locations, 2, DEVICE)

    def pack(self, members, **training):
        """A pack, and one step's batch."""
        settings, rng = self.recipe.training.model_copy(update=training), np.random.default_rng(0)
        inputs, labels = self.learner.inputs(self.episodes), self.learner.fold.labels
        batches = stack(
            [draw_batches(inputs, labels, self.recipe, settings, rng) for _ in range(members)], DEVICE
        )
        weights = torch.tensor(
            np.array([self.network.initialise(rng) for _ in range(members)]), device=DEVICE
        )
        return Pack(self.network, self.recipe, weights), Batches(*(part[:1].clone() for part in batches))

    def step_seconds(self, members, repeats=15, steps=1, **training):
        pack, batches = self.pack(members, **training)
        return seconds(lambda: [pack.train(batches) for _ in range(steps)], repeats) / steps

    def draw_seconds(self):
        """The host's share of a member's step, which a GPU does not shorten."""
        return seconds(self.learner.epoch) / len(self.learner.epoch().cells)

    def vmap_seconds(self, members):
        pack, batches = self.pack(members)
        optimiser = torch.optim.Adam([pack.weights], fused=True)

        def loss(weights, *batch):
            return step_loss(
                self.network, self.recipe, weights[None], Batches(*(part[None] for part in batch))
            )[0]

        def step():
            gradient = torch.func.vmap(torch.func.grad(loss))(pack.weights.detach(), *batches.step(0))
            pack.weights.grad = gradient * (5 / gradient.norm(dim=1, keepdim=True)).clamp(max=1)
            optimiser.step()

        return seconds(step, 15)

    def flops(self, members):
        pack, batches = self.pack(members)
        with FlopCounterMode(display=False) as counter:
            step_loss(
                self.network, self.recipe, pack.weights.requires_grad_(), batches.step(0)
            ).sum().backward()
        return counter.get_total_flops()

    def head_ratio(self):
        """Sixteen draws or fewer take the plain path, so groups of sixteen are the baseline."""
        w, width = self.network.unpack(self.pack(1)[0].fitted), self.recipe.network.width
        hidden, noise = (
            torch.randn(1, 416, width, device=DEVICE),
            torch.randn(1, 1, 512, LATENT, device=DEVICE),
        )
        whole = seconds(lambda: [self.network.decode(w, hidden, z) for z in noise.split(LATENT, dim=2)], 15)
        return whole / seconds(lambda: decode_in_chunks(self.network, w, hidden, noise), 15)


def report():
    with TemporaryDirectory() as folder:
        workspace, simulated = create_demo_workspace(Path(folder))
        fetch(workspace)
        forecaster = Forecaster(workspace, workspace.hub("flusight"), load_ensemble("system2"))
        plans = forecaster.plan(simulated.last_round).trainings
    benches = {name: Bench(plan) for name, plan in plans.items() if plan.recipe.network.head == "sampled"}
    print(f"On {torch.cuda.get_device_name() if DEVICE == 'cuda' else 'one CPU core'}, as speed-ups")
    ratios = f"{'128 draws':>11}{'singly':>8}{'vmap':>7}{'whole head':>12}"
    print(f"  {'recipe':26}{'ms a member-step':>17}{'drawing':>9}{ratios}")
    for name, bench in benches.items():
        packed = bench.step_seconds(10) / 10
        research = bench.step_seconds(1, repeats=2, **RESEARCH)
        # Ten steps take as long as the pack's one. The best of shorter runs would be luckier.
        single = bench.step_seconds(1, steps=10)
        head = "" if bench.recipe.network.blocks else f"{bench.head_ratio():.1f}"
        ratios = f"{research / packed:11.0f}{single / packed:8.2f}{bench.vmap_seconds(10) / 10 / packed:7.2f}"
        print(
            f"  {name:26}{1000 * packed:17.2f}{1000 * bench.draw_seconds():9.2f}{ratios}{head:>12}",
            flush=True,
        )
    widest, square = benches["A_width256_half_lr"], torch.randn(2048, 2048, device=DEVICE)
    peak, rate = 2 * 2048**3 / seconds(lambda: square @ square), widest.flops(10) / widest.step_seconds(10)
    print(
        f"  The widest recipe runs at {rate / peak:.0%} of the matrix-product rate ({peak / 1e9:.0f} GFLOP/s)"
    )


if __name__ == "__main__":
    if WORKER_ENVIRONMENT.keys() <= os.environ.keys():
        report()
    else:  # Start again, set up like a training worker.
        os.execve(sys.executable, sys.orig_argv, os.environ | WORKER_ENVIRONMENT)
