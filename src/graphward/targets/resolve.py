"""Turn what the user calls a MODEL into something that tracks can run."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphward.access.http_client import is_loopback, is_url
from graphward.access.http_connection import Connection
from graphward.access.http_graphs import HttpGraphService
from graphward.access.http_service import HttpService
from graphward.access.service import LocalService, Service
from graphward.core import progress, user_code
from graphward.core.arrays import digest
from graphward.core.errors import GraphwardWarning, InputError, readable
from graphward.graph.labelled import Graph
from graphward.graph.notes import Notes
from graphward.models.base import Model
from graphward.targets import remote_links
from graphward.targets.defaults import defaults_for
from graphward.targets.doubts import doubts_about
from graphward.targets.folders import read_model
from graphward.targets.heritage import Heritage
from graphward.targets.options import UrlOptions
from graphward.targets.subject import Subject, train_target

Options = Mapping[str, Any]  # the keys of SubjectOptions
_SEEDED = (
    "This model is not for deployment, and nor is anything made from it: its noise or its key "
    "came from a seed, so anyone can make them again. Make it again without --seed."
)


def _is_code(model: Any) -> bool:
    return user_code.names_a_file(str(model)) if isinstance(model, str | Path) else callable(model)


def _check_options(graph: Graph, model: Any, options: Options) -> None:
    """Refuse a flag that would be ignored, since the audit would not be the one asked for."""
    uses = {"weights": ("a FILE.py:FACTORY", _is_code(model) and not is_url(model))}
    is_own = model is not None and not is_url(model) and not isinstance(model, Model)
    uses |= dict.fromkeys(["call", "model_arg"], ("a model of your own class", is_own))
    uses["train"] = ("a model that you give with --model", model is not None)
    uses["arch"] = ("the default target, with no --model", model is None)
    uses |= dict.fromkeys([*UrlOptions.__annotations__, "send_graph"], ("a URL", is_url(model)))
    for name, (use, applies) in uses.items():
        if options.get(name) is not None and options[name] is not False and not applies:
            flag = "--" + name.replace("_", "-")
            raise InputError(f"{flag} applies only to {use}. Leave it out, or change the model.")
    if (threshold := options.get("threshold")) is not None:
        if graph.predicts == "values":
            raise InputError(
                "--threshold decides between classes, and these are values. Leave it out."
            )
        if graph.predicts == "classes" and graph.classes != 2:
            raise InputError(
                f"--threshold decides between two classes, and the graph has {graph.classes}. "
                "Leave it out."
            )
        if not 0 < threshold < 1:
            raise InputError(f"The threshold is {threshold}. Use a probability between 0 and 1.")


def as_model(
    model: Any, graph: Graph, options: Options | None = None, notes: Notes | None = None
) -> Model:
    """A `Model` from a `Model`, a model folder, a torch module, a factory or a FILE.py:FACTORY."""
    return _open(model, graph, options or {}, notes or Notes())[0]


@readable()
def _open(model: Any, graph: Graph, options: Options, notes: Notes) -> tuple[Model, Heritage]:
    if isinstance(model, Model):
        return model, Heritage()
    if is_url(model):
        raise InputError("This needs the model itself, not its URL. Give its folder or its code.")
    named = user_code.NamedCode(
        model if _is_code(model) else options.get("code"),
        user_code.read_arguments(options.get("model_arg")),
        options.get("call"),
    )
    if _is_code(model):
        return defaults_for(graph).open_own(named, options.get("weights"), notes), Heritage()
    if not isinstance(model, str | Path):
        what = f"A {type(model).__name__} is not a model"
    elif not Path(model).is_dir():
        what = f"{model} is not a folder" if Path(model).exists() else f"{model} does not exist"
    else:
        found, heritage = read_model(Path(model), graph, notes, named)
        if describe := getattr(found.unwrapped(), "describe", None):  # a user's own module
            describe(graph.inputs, notes)
        return found, heritage
    raise InputError(
        f"{what}. Give a model folder, a URL, a torch module, or FILE.py:FACTORY with its weights "
        "in --weights."
    )


def served(graph: Graph, model: Model, threshold: float | None) -> LocalService:
    service = defaults_for(graph).serve(model, graph.inputs, threshold)
    if getattr(getattr(model.unwrapped(), "traits", None), "nodes", None) is not None:
        service.offers = service.offers - {"submit"}
    return service


def _connect(graph: Graph, url: str, options: Options, token_variable: str) -> HttpService:
    arguments = (url, graph.inputs, graph.served_ids, graph.class_names, Connection.of(options))
    service = (HttpGraphService if graph.inputs.is_collection else HttpService)(
        *arguments,
        threshold=options.get("threshold"),
        token_variable=token_variable,
        predicts=graph.predicts,
    )
    if graph.inputs.kinds is not None:
        if service.lookups_send_rows:
            raise InputError(
                f"{service.url} takes x and edge_index, which cannot hold several kinds of node. "
                "Give a URL that takes node ids, or the model itself."
            )
        service.offers = frozenset({"lookup"})
    return service


def open_service(graph: Graph, model: Any, options: Options) -> Service:
    """A suspect, which is asked nothing yet. Its server is never sent the owner's own token."""
    _check_options(graph, model, options)
    if is_url(model):
        connect = _connect if graph.links is None else remote_links.connect
        return connect(graph, model, options, "GRAPHWARD_SUSPECT_TOKEN")
    notes = Notes()
    found, heritage = _open(model, graph, options, Notes())
    threshold = heritage.with_threshold(options.get("threshold"), found, notes).threshold
    for message in notes.warnings:
        warnings.warn(message, GraphwardWarning, stacklevel=4)
    return served(graph, found, threshold)


def _remote_subject(graph: Graph, url: str, options: Options, notes: Notes) -> Subject:
    service = _connect(graph, url, options, "GRAPHWARD_TOKEN")
    if "submit" in service.offers and not (
        options.get("send_graph") or is_loopback(service.client.url)
    ):
        if service.lookups_send_rows:
            raise InputError(
                f"{service.url} takes x and edge_index, so testing it sends your graph's features "
                "and edges to that machine. Pass --send-graph to allow that."
            )
        service.offers = frozenset({"lookup"})
        notes.say("The service also takes graphs, which are not sent without --send-graph.")
    if service.lookups_send_rows:
        notes.say(service.what_is_sent)
        progress.say(f"Sending the graph's features and edges to {service.url}.")
    answers = service.lookup(graph.split.test)
    notes.say(service.reading)
    # A URL says nothing of the weights behind it, and its answers do.
    subject = Subject(graph, service, None, {"target": "url"}, digest(service.url, answers))
    subject = replace(subject, heritage=Heritage(service.threshold, graph.preparation))
    vars(subject)["test_probabilities"] = answers
    return subject


def open_subject(graph: Graph, model: Any, options: Options, seed: int = 0) -> Subject:
    """The subject for any MODEL. None trains the default target.

    What needs the user's attention is raised as a `GraphwardWarning`, and kept in `warnings`.
    """
    _check_options(graph, model, options)
    notes, expect = Notes(), options.get("expect")
    if expect is not None:
        from graphward.targets import expected

        check = expected.checker(Path(expect), graph, options)
    if is_url(model):
        remote = _remote_subject if graph.links is None else remote_links.remote_subject
        subject = remote(graph, model, options, notes)
    else:
        if model is None:
            recipe = defaults_for(graph).recipe({"arch": options.get("arch") or "gcn"})
            found: Model = train_target(graph, recipe, seed)
            name: str = recipe.arch
            heritage = Heritage()
        else:
            (found, heritage), name = _open(model, graph, options, notes), "user"
        heritage = heritage.with_threshold(options.get("threshold"), found, notes)
        heritage = replace(heritage, preparation=heritage.preparation or graph.preparation)
        if not heritage.for_deployment:
            notes.warn(_SEEDED)
        service, params = served(graph, found, heritage.threshold), {"target": name}
        subject = Subject(graph, service, found, params, found.fingerprint, heritage=heritage)
    if expect is not None:
        notes.say(check(subject))
    if model is not None:
        for doubt in doubts_about(subject):
            notes.warn(doubt)
    for message in notes.warnings:
        warnings.warn(message, GraphwardWarning, stacklevel=3)
    return subject.with_same_answers(
        notes=tuple(notes.said), warnings=tuple(notes.warnings), own_training=options.get("train")
    )
