"""Penalties: the cost becomes J + strength · (l1_ratio · ‖θ‖₁ + (1 − l1_ratio)/2 · ‖θ‖²)."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Penalty:
    strength: float | str  # or "cv"
    l1_ratio: float
    standardize: bool = True
