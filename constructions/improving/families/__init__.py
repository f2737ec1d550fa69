"""The hard instances of "Prior-Free Competitive Ratios for Improving Bandits", by name."""

from collections.abc import Callable

from constructions.improving.families import examples, gaussian, hidden_growth, reveal
from constructions.improving.instance import Distribution, Instance

FAMILIES: dict[str, Callable[..., Instance | Distribution]] = {
    "delayed-reveal": reveal.delayed_reveal,
    "power-truncation": reveal.power_truncation,
    "fake-growth": examples.fake_growth,
    "hidden-growth": hidden_growth.hidden_growth,
    "additive-gaussian": gaussian.additive_gaussian,
    "threshold-trap": examples.threshold_trap,
    "short-horizon": examples.short_horizon,
    "plateau": examples.plateau,
    "screening-trap": examples.screening_trap,
}
