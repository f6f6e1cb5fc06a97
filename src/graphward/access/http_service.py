"""A model served over the Open Inference Protocol v2, as KServe, Triton and MLServer speak it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
from pydantic import Field

from graphward.access import http_inputs, http_outputs
from graphward.access.http_answers import ClassReader
from graphward.access.http_client import InferenceClient, RefusedError, model_url
from graphward.access.http_headers import SecretHeaders
from graphward.access.http_model import RemoteModel, smaller_batch
from graphward.access.http_tensors import Declared, MalformedError, Sent, as_rows, shaped
from graphward.access.service import Query, Service, not_offered
from graphward.core import progress
from graphward.core.arrays import Array, Features, dense, replace_rows
from graphward.core.errors import BudgetExceededError, InputError, RunError
from graphward.core.memory import require
from graphward.core.settings import Settings
from graphward.graph.inputs import GivenEdges, Inputs
from graphward.models.base import Edit

_BYTES_PER_VALUE = 60  # as a Python float in a list, then as JSON text
_DEFAULT_PASSES, _LEAST_DEFAULT_CAP = 10, 100_000


class Connection(Settings):
    """The user's limits on the use of a URL, and what its metadata leaves open."""

    max_queries: int | None = Field(default=None, ge=1)
    max_rate: float | None = Field(default=None, gt=0)
    timeout: float = Field(default=30, gt=0, le=1e6)
    batch_size: int = Field(default=512, ge=1)
    takes: Literal["nodes", "graph"] | None = None
    output: str | None = None
    input: dict[str, str] = Field(default_factory=dict)  # role: name
    header: dict[str, str] = Field(default_factory=dict)  # name: environment variable

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Connection":
        given = {name: options[name] for name in cls.model_fields if options.get(name) is not None}
        for name, form in (("input", "ROLE=NAME"), ("header", "NAME=VARIABLE")):
            given[name] = _pairs(given.get(name, {}), f"--{name} as {form}")
        return cls().changed(given)


def _pairs(given: Any, usage: str) -> dict[str, str]:
    """A mapping, or KEY=VALUE texts. None is repeated in a message, since it may be a secret."""
    if isinstance(given, Mapping):
        given = [f"{key}={value}" for key, value in given.items()]
    texts = given if isinstance(given, list | tuple) else [given]
    parts = [str(text).partition("=") for text in texts]
    pairs = {key.strip(): value.strip() for key, _, value in parts}
    if len(pairs) < len(texts) or not all([*pairs, *pairs.values()]):
        raise InputError(f"Write each {usage}, and give none twice.")
    return pairs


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
        http_inputs.check_roles(connection.input)
        headers = SecretHeaders(token_variable, connection.header)
        self.client = InferenceClient(
            model_url(url), headers, connection.timeout, connection.max_rate
        )
        self.url, self.classes, self.threshold = str(self.client.url), len(class_names), threshold
        self.reader = ClassReader(class_names)
        self._inputs, self._batch = inputs, connection.batch_size
        self.answered = 0  # nodes, as the server would count them
        self._most = connection.max_queries or max(_DEFAULT_PASSES * len(ids), _LEAST_DEFAULT_CAP)
        self.cap = self._most  # what is left of it
        self._whole: Array | None = None
        self._model = RemoteModel(self.client)
        declared = self._model.outputs
        self._outputs = http_outputs.by_declaration(declared, self.classes)
        if connection.output is not None:
            self._outputs = http_outputs.asked_for(connection.output, declared, class_names)
        self._is_output_given = connection.output is not None
        self._offered: dict[str, Declared] = {item.name: item for item in declared}
        if wanted := [item for item in declared if item.name in self._outputs] or declared:
            self.gives_scores = any(item.is_float for item in wanted)
        self._graph_inputs = self._roles(connection, ids)
        self._id_input = self._graph_inputs.pop(http_inputs.IDS, None)
        self._ids = ids if self._id_input is None else self._as_sent(ids, self._id_input)
        self.lookups_send_rows = self._id_input is None
        # A server that holds the graph lets nobody supply features over its edges.
        queries: list[Query] = ["lookup", "submit", "probe"]
        self.offers = frozenset(queries[: bool(self._graph_inputs) + self.lookups_send_rows + 1])

    def _listed(self, tensors: Iterable[Declared]) -> str:
        return self.client.quoted(", ".join(map(str, tensors))) or "no output"

    def _roles(self, connection: Connection, ids: Array) -> http_inputs.Roles:
        declared, named, takes = self._model.inputs, connection.input, connection.takes
        if not declared:
            return http_inputs.assumed(named, takes, self._inputs, ids)
        if roles := http_inputs.matched(declared, named, takes, self._inputs.features):
            return roles
        raise InputError(
            f"{self.url} takes {self._listed(declared)}, which "
            f"{f'does not go with --takes {takes}' if takes else 'cannot be supplied as it is'}. "
            "It needs one input of node ids, or x and edge_index. Say which is which with --input "
            f"ROLE=NAME, where the roles are {', '.join(http_inputs.ROLES)}."
        )

    @property
    def reading(self) -> str:
        """A sentence on how the answers so far were read."""
        kind = self.reader.kind or "labels"
        unread = [item for name, item in self._offered.items() if name not in self._outputs]
        if not unread:
            return f"The service's answers are read as {kind}."
        return (
            f"The service's output {self.client.quoted(', '.join(self._outputs))} is read as "
            f"{kind}. What an attacker gains from {self._listed(unread)} is not measured."
        )

    def _as_sent(self, ids: Array, declared: Declared) -> Array:
        if declared.datatype == "BYTES":
            return ids
        numbers = http_inputs.as_integers(ids)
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

    @contextmanager
    def _checking_answers(self) -> Iterator[None]:
        try:
            yield
        except MalformedError as error:
            raise RunError(
                f"Cannot use the answer of {self.url}: {self.client.quoted(error)}. Check that it "
                "serves a classifier for this graph's classes."
            ) from None

    def _ask(self, tensors: list[Sent], nodes: int) -> dict[str, Array]:
        """The chosen outputs as (nodes, width) values or, before the choice, all that fit so."""
        asked = self._outputs if self._is_output_given or len(self._offered) > 1 else ()
        try:
            outputs = self._model.infer(tensors, asked, nodes)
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
        self._offered |= {
            item.name: Declared(**item.model_dump(exclude={"data"})) for item in outputs
        }
        if missing := set(self._outputs) - {item.name for item in outputs}:
            raise MalformedError(f"it holds {self._listed(outputs)}, and no output {min(missing)}")
        wanted = [item for item in outputs if item.name in self._outputs or not self._outputs]
        found = {item.name: rows for item in wanted if (rows := as_rows(item, nodes)) is not None}
        if len(found) < max(len(self._outputs), 1):
            raise MalformedError(
                f"it holds {self._listed(wanted)}, where {nodes} labels or {nodes} x "
                f"{self.classes} scores are needed"
            )
        return found

    def _choose(self, answers: Sequence[Mapping[str, Array]]) -> None:
        if self._outputs:
            return
        found = {name: _joined(answers, name) for name in answers[0]}
        names = self.reader.class_names
        self._outputs = tuple(found) if len(found) == 1 else http_outputs.by_values(found, names)

    def _read(self, answers: Sequence[Mapping[str, Array]]) -> Array:
        self._choose(answers)
        if not self._outputs:
            raise InputError(
                f"{self.url} answers with {self._listed(self._offered.values())}, and which "
                "to read is in doubt. Name it with --output: the labels, the scores of all "
                "classes, or with two classes the score of the second. A confidence is none of "
                "these. Name one output for each class as --output A,B."
            )
        values = np.hstack([_joined(answers, name) for name in self._outputs])
        probabilities = self.reader.probabilities(",".join(self._outputs), values)
        self.gives_scores = not self.reader.gives_labels
        return probabilities

    def lookup(self, nodes: Array) -> Array:
        if self._id_input is None:
            # Its receptive field is unknown, so the graph goes whole, and only once.
            if self._whole is None:
                self._whole = self.submit(self._inputs)
            return self._whole[nodes]
        if not len(nodes):
            return np.zeros((0, self.classes))
        self._afford(len(nodes))
        answers, done = [], 0
        with self._checking_answers():
            while done < len(nodes):
                ids = self._ids[nodes[done : done + self._batch]]
                try:
                    answers.append(self._ask([shaped(self._id_input, ids)], len(ids)))
                except RefusedError as error:
                    if not (smaller := smaller_batch(error, self._id_input, len(ids))):
                        raise
                    self._batch = smaller
                    continue
                done += len(ids)
                if done - len(ids) < http_outputs.EVIDENCE_ROWS <= done:
                    self._choose(answers)
            return self._read(answers)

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
        # One graph is one example. Its rows are no batch: apart, they would lose their neighbours.
        is_batched = len(self._graph_inputs["x"].shape) > 2
        tensors = [
            shaped(item, self._values(role, inputs), batch_of_one=is_batched)
            for role, item in self._graph_inputs.items()
        ]
        try:
            with self._checking_answers():
                return self._read([self._ask(tensors, inputs.nodes)])
        except RefusedError as error:
            if error.status != 400 or "batch" not in error.words.lower():
                raise
            raise RunError(
                f"{error} It takes the rows of a graph for a batch, and a graph cannot be split. "
                "In Triton, set max_batch_size to 0, and the dims to [-1, FEATURES] and [2, -1]."
            ) from None

    def _values(self, name: str, inputs: Inputs) -> Array:
        given = inputs.given or GivenEdges(inputs.edge_index)
        if name == "x":
            return dense(inputs.x)
        if name == "edge_index":
            takes_pairs = self._graph_inputs[name].shape[-2:] == [-1, 2]
            return given.index.T if takes_pairs else given.index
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


def _joined(answers: Sequence[Mapping[str, Array]], name: str) -> Array:
    """One output's rows from consecutive answers."""
    forms = {
        (part[name].shape[1], part[name].dtype.kind) if name in part else () for part in answers
    }
    if len(forms) > 1:
        raise MalformedError(f"{name} changes its shape or type from one answer to the next")
    return np.concatenate([part[name] for part in answers])
