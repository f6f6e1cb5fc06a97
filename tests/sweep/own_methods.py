"""Attacks as a user would write them, with the faults that a sweep has to survive."""

import os
import signal
import time
from pathlib import Path

import torch

from graphward.plugin import ExtractionAttack, Recipe, fit


class Quick(ExtractionAttack):
    epochs: int = 20
    diary: str = ""  # a file that gets a line for each run

    def run(self, view, endpoint, rng):
        print("A method may print.")
        if self.diary:
            with open(self.diary, "a") as file:
                print(os.getpid(), torch.get_num_threads(), file=file)
        nodes = view.pool[: endpoint.remaining]
        return fit(Recipe(epochs=self.epochs), view.graph, nodes, endpoint.lookup(nodes), rng)


class Raises(Quick):
    unless: str = "no such file"

    def run(self, view, endpoint, rng):
        if not Path(self.unless).exists():
            raise ZeroDivisionError("out of luck")
        return super().run(view, endpoint, rng)


class Dies(Quick):
    once: str = ""  # a file that remembers the death

    def run(self, view, endpoint, rng):
        if not (self.once and Path(self.once).exists()):
            if self.once:
                Path(self.once).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().run(view, endpoint, rng)


class Waits(Quick):
    """Hangs at a budget for as long as the folder holds a file of that name."""

    gates: str = ""

    def run(self, view, endpoint, rng):
        gate = Path(self.gates, str(endpoint.remaining))
        if gate.exists():
            gate.write_text(str(os.getpid()))
            time.sleep(120)
        return super().run(view, endpoint, rng)
