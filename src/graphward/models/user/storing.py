"""Save and restore a model that wraps a user's module, whatever it predicts."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from graphward.core.arrays import digest
from graphward.core.settings import Settings
from graphward.core.user_code import NamedCode
from graphward.graph.inputs import Inputs
from graphward.graph.notes import Notes
from graphward.models.base import Model, Stored
from graphward.models.engine.sparse import array
from graphward.models.user import code
from graphward.models.user.caches import empty_again
from graphward.models.user.own_call import OwnCall, restored_call
from graphward.models.user.weights import load_state


class OwnModule(Model):
    """A subclass is made from these four. Its traits include `emptied` and `holds_graph`."""

    traits_type: ClassVar[type[Settings]]
    module: nn.Module
    traits: Any
    origin: code.Origin | None
    call: OwnCall | None

    @abstractmethod
    def __init__(
        self, module: nn.Module, traits: Any, origin: code.Origin | None, call: OwnCall | None
    ) -> None: ...

    @abstractmethod
    def describe(self, inputs: Inputs, notes: Notes) -> None:
        """Say how the model is read, and what it does not allow."""

    @cached_property
    def _code_digest(self) -> str:
        return code.code_digest(self.module)

    def stored(self) -> Stored:
        """The arrays are the module's own state dict, which its class loads as it is."""
        module = self.module
        state = {
            name: array(values)
            for name, values in module.state_dict().items()
            if isinstance(values, Tensor) and not values.is_sparse
        }
        config = {
            "class": type(module).__name__,
            "code": self._code_digest,
            "origin": self.origin and self.origin.stored(),
            "traits": self.traits.model_dump(mode="json"),
            **({"call": self.call.stored()} if self.call else {}),
        }
        return Stored(config, state, is_secret=self.traits.holds_graph)

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        config, named = stored.config, stored.code or NamedCode()
        traits: Any = cls.traits_type(**config["traits"])
        origin = code.Origin(**config["origin"]) if config["origin"] else None
        for module in code.modules_for(config["class"], origin, named):
            empty_again(module, traits.emptied)
            if code.code_digest(module) == config["code"]:
                break
        state = {name: torch.tensor(values) for name, values in stored.arrays.items()}
        load_state(module, state, "it")
        return cls(module, traits, origin, restored_call(config.get("call"), named.call))

    @cached_property
    def fingerprint(self) -> str:
        state = [item for pair in self.stored().arrays.items() for item in pair]
        files = sorted(self.origin.files.values()) if self.origin else None
        call = [self.call.digest] if self.call else []
        return digest(self._code_digest, files, self.traits.model_dump_json(), *call, *state)
