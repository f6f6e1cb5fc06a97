"""Put guards in front of a subject, and measure them against honest users and thieves."""

from graphward.tracks.guards_attacks import best_attack_against, guarded_extraction
from graphward.tracks.guards_honest import Traffic, run_guards
from graphward.tracks.guards_setup import guard_params, guarded, parse_guards, with_guard_effects

__all__ = [
    "Traffic",
    "best_attack_against",
    "guard_params",
    "guarded",
    "guarded_extraction",
    "parse_guards",
    "run_guards",
    "with_guard_effects",
]
