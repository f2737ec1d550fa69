"""The learner that users-witness.json names. Its parts must hash alike under every version of Python."""

import enum
import functools
import math
from collections import namedtuple
from dataclasses import dataclass, field

import numpy as np

Probe = namedtuple("Probe", "value arm")
WEIGHTS = {"level": np.array([1, 1, 1, 1]), "modes": ("fast", 0.5, None)}


class Mode(enum.Enum):
    FAST = 2
    SLOW = 4


@dataclass
class Record:
    seen: set = field(default_factory=set)
    mode: Mode = Mode.SLOW

    @functools.cached_property
    def depth(self):
        return math.isqrt(self.mode.value)


def mine(run, samples=2):
    record = Record()
    probes = [Probe(run.pull(arm, record.depth) * WEIGHTS["level"][arm], arm) for arm in run.sample(samples)]
    record.seen |= {f"arm {probe.arm}" for probe in probes}
    if record.mode is Mode.SLOW and "arm 9" not in record.seen:
        run.pull(max(probes).arm, run.left)
