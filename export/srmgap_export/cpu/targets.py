"""All that differs between instruction sets."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    name: str
    machine: str
    cpu: str
    features: str
    lanes: int  # floats in a vector
    tiles: int  # Winograd tiles whose 16 sums stay in registers at once


TARGETS = (
    Target("avx512", "x86_64", "x86-64-v4", "-prefer-256-bit", lanes=16, tiles=12),
    Target("avx2", "x86_64", "x86-64-v3", "", lanes=8, tiles=6),
    Target("sse2", "x86_64", "x86-64", "", lanes=4, tiles=2),
    Target("neon", "aarch64", "generic", "+neon", lanes=4, tiles=6),
)
MACHINES = tuple(dict.fromkeys(target.machine for target in TARGETS))
