"""Serve a target on its graph after that has changed."""

import warnings

import numpy as np

from graphward.access.service import Service
from graphward.core.errors import GraphwardWarning, InputError
from graphward.defenses.privacy.base import Release
from graphward.graph.labelled import Graph
from graphward.graph.notes import Notes
from graphward.targets.folders import check_columns, columns_of
from graphward.targets.resolve import Options, open_subject, served
from graphward.targets.subject import Subject


def service_on(graph: Graph, subject: Subject, url: str | None, options: Options) -> Service:
    """The subject's model and decision rule on `graph`, where it has answered once without fault.

    A target behind `url` is connected to again, with `options`.
    """
    model, notes = subject.model, Notes()
    if model is None:
        check_columns(columns_of(subject.graph), graph, "The model", notes)
        return open_subject(graph, url, options).service
    if isinstance(model.unwrapped(), Release):
        raise InputError(
            "A private model serves the noised graph or counts that it released, so it cannot take "
            "new nodes or edges. Train it again on the new graph, which spends its epsilon again."
        )
    subject.heritage.check_prepared(graph, model, "The model", notes)
    check_columns(columns_of(subject.graph), graph, "The model", notes)
    service = served(graph, model, subject.service.threshold)
    if "submit" not in service.offers and not np.array_equal(graph.ids, subject.graph.ids):
        raise InputError(
            "The model knows its nodes by number, so it serves only the nodes that it was trained "
            "on, in their order. Change the edges and features alone, or train it again."
        )
    service.lookup(graph.split.test[:1])
    for message in notes.warnings:
        warnings.warn(message, GraphwardWarning, stacklevel=3)
    return service
