"""Trained targets and their controls, kept under `targets/` so that a restart has them too."""

import ast
import pickle
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from graphward.core.arrays import digest
from graphward.core.errors import InputError
from graphward.core.files import write_bytes
from graphward.models.engine.network import Network
from graphward.models.folder import load_model, read_description, save_model
from graphward.sweep.cell import Planned
from graphward.sweep.messages import Shared, Trained

_KINDS = {Network.kind: f"{Network.__module__}:Network"}


class Targets:
    """Whatever is missing or damaged here is made again. Nothing is unpickled from disk."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "targets"
        self._shared: dict[str, dict[Hashable, bytes]] = defaultdict(dict)

    def trained(self, planned: Planned) -> Trained | None:
        folder = self._folder / planned.target_key
        with suppress(InputError, KeyError, TypeError):
            model = load_model(folder, _KINDS)
            assert isinstance(model, Network)
            return Trained(model, read_description(folder)["about"]["cost"])
        return None

    def keep_trained(self, planned: Planned, trained: Trained) -> None:
        graph, seed = planned.graph, planned.cell.seed
        facts = {"class_names": list(graph.class_names), "features": graph.inputs.features}
        about = {**facts, "dataset": graph.name, "seed": seed, "cost": trained.cost}
        save_model(trained.model, self._folder / planned.target_key, about)

    def _controls(self, planned: Planned) -> Path:
        return self._folder / planned.target_key / f"controls-{planned.graph.fingerprint}"

    def shared(self, planned: Planned) -> dict[Hashable, bytes]:
        if planned.subject_key not in self._shared:
            for path in self._controls(planned).glob("*.safetensors"):
                with suppress(OSError, ValueError, SyntaxError, SafetensorError):
                    ((name, values),) = load(path.read_bytes()).items()
                    key = ast.literal_eval(name)
                    if path.stem == digest(name, values):
                        self._shared[planned.subject_key][key] = pickle.dumps(values)
        return self._shared[planned.subject_key]

    def keep_shared(self, planned: Planned, shared: Shared) -> None:
        self.shared(planned).update(shared.entries)
        for key, values in shared.arrays.items():
            path = self._controls(planned) / f"{digest(repr(key), values)}.safetensors"
            write_bytes(path, save({repr(key): np.array(values, order="C")}), private=True)

    def forget(self, planned: Planned) -> None:
        """Free the memory of a target that no cell is waiting for."""
        self._shared.pop(planned.subject_key, None)
