"""MLServer runtimes for a node classifier, bare and behind guards, and for a recommender."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.errors import MLServerError
from mlserver.handlers import custom_handler
from mlserver.types import InferenceRequest, InferenceResponse, ResponseOutput
from model import Sage
from torch_geometric.data import Data
from torch_geometric.data.data import DataEdgeAttr, DataTensorAttr
from torch_geometric.data.storage import GlobalStorage

import graphward

ANSWERED: Counter[str] = Counter()


@contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except graphward.RunError as error:  # over the rate limit
        would_waiting_help = getattr(error, "retry_after", None) is not None
        raise MLServerError(str(error), 429 if would_waiting_help else 413) from None
    except graphward.InputError as error:
        raise MLServerError(str(error)) from None


class Classifier(MLModel):
    """Answers with probabilities, and counts the nodes that it has answered."""

    def answer(self, inputs: dict[str, np.ndarray], headers: dict[str, str]) -> np.ndarray:
        raise NotImplementedError

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        inputs = {item.name: NumpyCodec.decode_input(item) for item in payload.inputs}
        headers = payload.parameters.headers if payload.parameters else None
        probabilities = self.answer(inputs, headers or {})
        ANSWERED[self.name] += len(probabilities)
        output = NumpyCodec.encode_output("probabilities", probabilities)
        return InferenceResponse(model_name=self.name, outputs=[output])

    @custom_handler(rest_path="/answered", rest_method="GET")
    async def answered(self) -> dict[str, int]:
        return dict(ANSWERED)


class GraphScoring(Classifier):
    """The caller sends x and edge_index, and is answered for every node."""

    async def load(self) -> bool:
        self.module = Sage().eval()
        weights = self.settings.parameters.extra["weights"]
        self.module.load_state_dict(torch.load(weights, weights_only=True))
        return True

    @torch.no_grad()
    def run(self, x: torch.Tensor, edge_index: torch.Tensor) -> np.ndarray:
        return self.module(x, edge_index).double().softmax(dim=1).numpy()

    def answer(self, inputs: dict[str, np.ndarray], headers: dict[str, str]) -> np.ndarray:
        return self.run(torch.tensor(inputs["x"]), torch.tensor(inputs["edge_index"]))


class NodeLookup(GraphScoring):
    """The server holds the graph, and the caller sends node ids."""

    async def load(self) -> bool:
        await super().load()
        with torch.serialization.safe_globals([Data, DataEdgeAttr, DataTensorAttr, GlobalStorage]):
            data = torch.load(self.settings.parameters.extra["graph"], weights_only=True)
        self.answers = self.run(data.x, data.edge_index)
        return True

    def answer(self, inputs: dict[str, np.ndarray], headers: dict[str, str]) -> np.ndarray:
        nodes = inputs["node_ids"].ravel()
        if ((nodes < 0) | (nodes >= len(self.answers))).any():
            raise MLServerError("There is no such node.")
        return self.answers[nodes]


class GuardedLookup(Classifier):
    """Lookups of a model that `graphward protect` wrote, behind guards."""

    async def load(self) -> bool:
        extra = self.settings.parameters.extra
        self.guarded = graphward.Guarded(extra["model"], extra["graph"], extra["guards"], code=Sage)
        return True

    def answer(self, inputs: dict[str, np.ndarray], headers: dict[str, str]) -> np.ndarray:
        with refusals():
            # The gateway that authenticates callers must set this header, whatever they send.
            return self.guarded.lookup(inputs["node_ids"], client=headers.get("x-client-id"))


class GuardedLinks(MLModel):
    """A link predictor's folder behind guards: scores for source and destination, or lists of k."""

    async def load(self) -> bool:
        extra = self.settings.parameters.extra
        self.guarded = graphward.Guarded(
            extra["model"], extra["graph"], extra["guards"], task="link"
        )
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        inputs = {item.name: list(item.data) for item in payload.inputs}
        headers = payload.parameters.headers if payload.parameters else None
        sources, client = inputs.get("source", []), (headers or {}).get("x-client-id")
        with refusals():
            if "destination" in inputs:
                scores = self.guarded.score(sources, inputs["destination"], client=client)
                output = NumpyCodec.encode_output("probability", scores)
            else:
                lists = self.guarded.recommend(sources, inputs.get("k", [10])[0], client=client)
                ids = np.array(lists, dtype=str)
                output = ResponseOutput(
                    name="destinations",
                    datatype="BYTES",
                    shape=ids.shape,
                    data=ids.ravel().tolist(),
                )
        return InferenceResponse(model_name=self.name, outputs=[output])
