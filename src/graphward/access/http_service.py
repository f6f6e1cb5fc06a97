"""A model served over the Open Inference Protocol v2, as KServe, Triton and MLServer speak it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field, ValidationError

from graphward.access.http_client import InferenceClient, RefusedError, model_url
from graphward.access.http_messages import Declared, MalformedError, Metadata, Reader, encoded
from graphward.access.service import Query, Service, not_offered
from graphward.core import progress
from graphward.core.arrays import Array, Features, dense, replace_rows
from graphward.core.errors import BudgetExceededError, InputError, RunError
from graphward.core.memory import require
from graphward.core.settings import Settings
from graphward.graph.inputs import GivenEdges, Inputs
from graphward.graph.notes import listing
from graphward.models.base import Edit

_GRAPH_INPUTS = {"x": "FP32", "edge_index": "INT64", "edge_weight": "FP32", "edge_attr": "FP32"}
_BYTES_PER_VALUE = 60  # as a Python float in a list, then as JSON text
_DEFAULT_PASSES, _LEAST_DEFAULT_CAP = 10, 100_000


class Connection(Settings):
    """The user's limits on the use of a URL."""

    max_queries: int | None = Field(default=None, ge=1)
    max_rate: float | None = Field(default=None, gt=0)
    timeout: float = Field(default=30, gt=0, le=1e6)
    batch_size: int = Field(default=512, ge=1)
    takes: Literal["nodes", "graph"] | None = None


class HttpService(Service):
    """Sends node ids where the model takes them, and else the graph's features and edges.

    Opening it reads the model's metadata, and asks for no answer. Labels are never sent.
    """

    def __init__(
        self,
        url: str,
        inputs: Inputs,
        ids: Array,
        class_names: Sequence[str],
        connection: Connection,
        *,
        threshold: float | None = None,
        token_variable: str = "GRAPHWARD_TOKEN",
    ) -> None:
        self.client = InferenceClient(
            model_url(url), token_variable, connection.timeout, connection.max_rate
        )
        self.url, self.classes, self.threshold = str(self.client.url), len(class_names), threshold
        self.reader, self._inputs, self._batch = Reader(class_names), inputs, connection.batch_size
        self.answered = 0  # nodes, as the server would count them
        self._most = connection.max_queries or max(_DEFAULT_PASSES * len(ids), _LEAST_DEFAULT_CAP)
        self.cap = self._most  # what is left of it
        self._whole: Array | None = None
        metadata = self._metadata()
        if metadata.outputs:
            self.gives_scores = any(output.holds_scores for output in metadata.outputs)
        self._id_input, self._graph_inputs = self._sorted(metadata.inputs, connection.takes, ids)
        self._ids = ids if self._id_input is None else self._as_sent(ids, self._id_input)
        self.lookups_send_rows = self._id_input is None
        # A server that holds the graph lets nobody supply features over its edges.
        queries: list[Query] = ["lookup", "submit", "probe"]
        self.offers = frozenset(queries[: bool(self._graph_inputs) + self.lookups_send_rows + 1])

    def _metadata(self) -> Metadata:
        try:
            return Metadata.model_validate(self.client.request())
        except ValidationError:
            raise InputError(f"{self.url} does not describe a model. Check the URL.") from None
        except RunError as error:  # nothing has run yet, so the fault lies in what was given
            raise InputError(str(error)) from None

    def _sorted(
        self, declared: list[Declared] | None, takes: str | None, ids: Array
    ) -> tuple[Declared | None, list[Declared]]:
        """The input for node ids, and the inputs for a graph."""
        if not declared and takes == "graph":
            given = self._inputs.given or GivenEdges(self._inputs.edges)
            absent = {"edge_weight": given.weight is None, "edge_attr": given.attributes is None}
            names = [name for name in _GRAPH_INPUTS if not absent.get(name)]
            return None, [Declared(name=name, datatype=_GRAPH_INPUTS[name]) for name in names]
        if not declared:
            datatype = "BYTES" if _as_integers(ids) is None else "INT64"
            return Declared(name="node_ids", datatype=datatype), []
        graph = [item for item in declared if item.name in _GRAPH_INPUTS]
        others = [item for item in declared if item.name not in _GRAPH_INPUTS]
        has_graph = {"x", "edge_index"} <= {item.name for item in graph}
        has_ids = len(others) == 1 and not others[0].holds_scores
        if has_graph and takes != "nodes" and (takes == "graph" or not others):
            return None, graph
        if has_ids and takes != "graph":
            return others[0], graph if has_graph and takes is None else []
        raise InputError(
            f"{self.url} takes {self.client.quoted(listing(item.name for item in declared))}, "
            f"which {f'does not go with --takes {takes}' if takes else 'cannot be supplied'}. "
            "Serve it with one input of node ids, or with inputs named x and edge_index."
        )

    def _as_sent(self, ids: Array, declared: Declared) -> Array:
        if declared.datatype == "BYTES":
            return ids
        numbers = _as_integers(ids)
        if numbers is None:
            raise InputError(
                f"{self.url} takes node ids as integers, and the graph has ids that are not, or "
                "that start with a zero. Declare the input as BYTES, or choose the server's ids "
                "with --id-column."
            )
        return numbers

    def _afford(self, nodes: int) -> None:
        if self.answered + nodes > self._most:
            raise BudgetExceededError(
                f"This needs {nodes:,} more answers from {self.url}, which has given "
                f"{self.answered:,} of the {self._most:,} allowed. Raise --max-queries."
            )

    def _ask(self, tensors: list[dict[str, Any]], nodes: int) -> Array:
        try:
            # Room for other outputs beside the scores, such as embeddings.
            message = self.client.request({"inputs": tensors}, 2**22 + nodes * 2**16)
        except RefusedError:
            raise
        except RunError as error:
            if self.answered:
                raise RunError(
                    f"The server stopped answering after {self.answered:,} nodes. {error}"
                ) from None
            raise
        self.answered += nodes
        self.cap = self._most - self.answered
        try:
            answers = self.reader.probabilities(message, nodes)
        except MalformedError as error:
            raise RunError(
                f"Cannot use the answer of {self.url}: {self.client.quoted(error)}. Check that it "
                "serves a classifier for this graph's classes."
            ) from None
        self.gives_scores = not self.reader.gives_labels
        return answers

    def lookup(self, nodes: Array) -> Array:
        if self._id_input is None:
            # Its receptive field is unknown, so the graph goes whole, and only once.
            if self._whole is None:
                self._whole = self.submit(self._inputs)
            return self._whole[nodes]
        self._afford(len(nodes))
        answers, done = [np.zeros((0, self.classes))], 0
        while done < len(nodes):
            batch = nodes[done : done + self._batch]
            try:
                answers.append(self._ask([encoded(self._id_input, self._ids[batch])], len(batch)))
                done += len(batch)
            except RefusedError as error:
                if error.status != 413 or len(batch) == 1:
                    raise
                self._batch = len(batch) // 2
        return np.concatenate(answers)

    def submit(self, inputs: Inputs) -> Array:
        if "submit" not in self.offers:
            raise not_offered("submit")
        if not inputs.nodes:
            return np.zeros((0, self.classes))
        self._afford(inputs.nodes)
        require(
            _BYTES_PER_VALUE * (inputs.nodes * inputs.features + 4 * inputs.edges.shape[1]),
            f"A request with {inputs.nodes:,} x {inputs.features:,} features",
            "Audit a service that takes node ids, or the model's own file.",
        )
        progress.report(f"Sending a graph of {inputs.nodes:,} nodes")
        tensors = [encoded(item, self._values(item.name, inputs)) for item in self._graph_inputs]
        return self._ask(tensors, inputs.nodes)

    def _values(self, name: str, inputs: Inputs) -> Array:
        given = inputs.given or GivenEdges(inputs.edge_index)
        if name in ("x", "edge_index"):
            return dense(inputs.x) if name == "x" else given.index
        field = "weight" if name == "edge_weight" else "attributes"
        if (own := getattr(given, field)) is not None:
            return own
        if (real := getattr(self._inputs.given, field, None)) is not None:
            typical = np.quantile(real + 0, 0.5, axis=0, method="lower")
            return np.broadcast_to(typical, (given.index.shape[1], *typical.shape))
        if field == "attributes":
            raise InputError(f"{self.url} takes edge_attr. Add the edges' attributes to the graph.")
        return np.ones(given.index.shape[1])

    def probe(self, x: Features, edits: Iterable[Edit]) -> Iterator[Array]:
        if "probe" not in self.offers:
            raise not_offered("probe")
        return (self.submit(self._inputs.with_features(replace_rows(x, *edit))) for edit in edits)


def _as_integers(ids: Array) -> Array | None:
    """The ids as numbers, unless that loses something, as it does for 007."""
    try:
        numbers = ids.astype(np.int64)
    except (ValueError, OverflowError):
        return None
    return numbers if (numbers.astype(str) == ids.astype(str)).all() else None
