"""The shape network's inputs: one row for each episode, place and signal.

Arrays end in `[episode, place, signal]`. The factors bring each input to about the size of the others.
"""

from collections.abc import Iterator

import numpy as np

from tapestry_ops.core.arrays import Floats, carry
from tapestry_ops.core.signals import DISEASES
from tapestry_ops.members.shape.windows import COUNT, UNKNOWN, WEEKS, Windows, weeks_after_christmas

_USUAL_RATE, _USUAL_SHARE = 2e-5, 0.01


class Features:
    def __init__(self, windows: Windows) -> None:
        self._windows, self._places = windows, windows.places
        logs = np.log(windows.values + self._places.cushions)
        self._late, self._absent = np.isnan(logs[-2:]), np.isnan(logs[-8:]).all(axis=0)
        for week in (-3, -2, -1):  # A late signal follows the other one.
            following = logs[week - 1] + _other(logs[week] - logs[week - 1])
            logs[week] = np.where(np.isnan(logs[week]), following, logs[week])
        logs = carry(logs)
        self.anchors: Floats = logs[-1]
        """The newest logarithm, from which the network predicts the change."""
        self._logs = np.nan_to_num(logs)
        self._changes = np.clip(np.diff(self._logs[-13:], axis=0), -1.5, 1.5)[::-1] * ~self._absent
        counts = np.exp(self._logs[-4:, ..., COUNT, None].mean(axis=0))
        self._say = np.sqrt(np.minimum(counts, 200)) * ~self._absent
        """How much each place counts in a mean over places: more where chance matters less."""
        if self._places.total != UNKNOWN:
            self._say[:, self._places.total] *= 1e-3

    def rows(self) -> Floats:
        """`[episode, place, signal, feature]`. The last is the recent weekly growth."""
        motion = list(self._motion())
        growth = np.tensordot(np.array([0.4, 0.3, 0.2, 0.1], np.float32), self._changes[:4], 1)
        columns = [
            *motion,
            *map(_other, motion),
            *self._standing(),
            *self._season(),
            0.3 * growth + 0.7 * self._pooled(growth),
        ]
        table = np.empty((len(columns), *self.anchors.shape), np.float32)
        for row, column in enumerate(columns):
            table[row] = column
        return np.moveaxis(table, 0, -1)

    def _motion(self) -> Iterator[Floats]:
        """How the signal has been moving: here, next door, in the total and in the average place."""
        changes, total, fall = self._changes, self._places.total, self._below_high(12)
        steps = np.stack([*changes[:5], changes[5:8].mean(axis=0), changes[8:].mean(axis=0)])
        everywhere = self._pooled(steps)
        yield from 4 * steps
        yield from 6 * everywhere
        yield from 6 * (everywhere if total == UNKNOWN else steps[:, :, total, None])
        yield from 5 * self._nearby(np.stack([*changes[:2], changes[2:4].mean(axis=0), fall / 3]))
        yield from (fall, self._pooled(fall), self._pooled(np.sign(changes[0] + changes[1])))
        yield 4 * np.abs(np.diff(changes, axis=0)).mean(axis=0)
        yield from np.array([*self._late, self._absent], np.float32)

    def _standing(self) -> Iterator[Floats]:
        """Where it stands against its own past and against the other signal, and what kind of row it is."""
        logs, places = self._logs, np.arange(self.anchors.shape[1])[:, None]
        yield 2 * self._below_high(5)
        for distance in (self._below_high(26), self._below_high(WEEKS), logs[-1] - logs[-26:].min(axis=0)):
            yield from (distance / 2, self._pooled(distance) / 2)
        gap = (logs[-12:] - _other(logs[-12:])) * ~self._absent.any(axis=-1, keepdims=True)
        opened = [4 * (gap[-1] - gap[-weeks:].mean(axis=0)) for weeks in (3, 6, 12)]
        yield from (*opened, self._pooled(opened[1]))
        yield 3 * np.sqrt(np.minimum(np.array([1, 1e-4]) / np.exp(logs[-1]), 1))
        yield np.array([0.0, 1.0])
        yield (places == self._places.total) * 1.0
        yield 2 / np.sqrt(np.maximum((~self._absent).sum(axis=1, keepdims=True), 1))

    def _season(self) -> Iterator[Floats]:
        """For a known disease: the holidays, its calendar, and how high it stands."""
        windows = self._windows
        after = weeks_after_christmas(windows.days)[:, None, None]
        diseases = windows.diseases[:, None, None]
        is_known = (diseases != UNKNOWN).astype(np.float32)
        yield from (is_known * np.maximum(1 - np.abs(after - week), 0) for week in range(-4, 4))
        angle = weeks_after_christmas(windows.season_days)[:, None, None] * (2 * np.pi / 52.18)
        populations = self._places.populations
        usual = np.stack([_USUAL_RATE * populations, np.full_like(populations, _USUAL_SHARE)], axis=-1)
        level = np.nan_to_num(self.anchors - np.log(usual)) / 1.5
        waves = [wave(turns * angle) for turns in (1, 2) for wave in (np.sin, np.cos)]
        own = [is_known, *waves, level, self._pooled(level)]
        for disease in range(len(DISEASES)):
            yield from ((diseases == disease) * column for column in own)

    def _below_high(self, weeks: int) -> Floats:
        return np.asarray(self._logs[-1] - self._logs[-weeks:].max(axis=0))

    def _pooled(self, values: Floats) -> Floats:
        total = np.maximum(self._say.sum(axis=-2, keepdims=True), 1e-6)
        return np.asarray((values * self._say).sum(axis=-2, keepdims=True) / total)

    def _nearby(self, values: Floats) -> Floats:
        """The mean of each place's neighbours or, if it has none, of all places."""
        near = self._places.neighbours.T
        say = np.array([self._say[:, rows] * (rows != UNKNOWN)[:, None] for rows in near])
        summed = sum(values[:, :, rows] * part for rows, part in zip(near, say, strict=True))
        return np.asarray((summed + 1e-3 * self._pooled(values)) / (say.sum(axis=0) + 1e-3))


def _other(values: Floats) -> Floats:
    return values[..., ::-1]
