import pytest
import torch
from rare_class import rare_class_data, trained
from torch_geometric.nn import SAGEConv

import graphward
from graphward.attacks.inversion.base import Knowledge
from graphward.graph.loading import load_graph
from graphward.models.engine.network import Network
from graphward.targets.resolve import open_subject
from graphward.tracks.inversion.access import edge_free_target, meets_no_edges

pytestmark = pytest.mark.filterwarnings("ignore::graphward.GraphwardWarning")
DATA = rare_class_data(200)


class Mlp(torch.nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        self.first, self.second, self.dropout = (
            torch.nn.Linear(6, 8),
            torch.nn.Linear(8, 2),
            dropout,
        )

    def forward(self, x, edge_index):
        return self.second(torch.nn.functional.dropout(self.first(x).relu(), self.dropout))


class SumsByHand(Mlp):
    def forward(self, x, edge_index):
        return super().forward(x.index_add(0, edge_index[1], x[edge_index[0]]), edge_index)


class NeighboursOnly(torch.nn.Module):
    """Without edges it gives every node the same answer, and so cannot be trained."""

    def __init__(self):
        super().__init__()
        self.conv = SAGEConv(6, 2, root_weight=False)

    def forward(self, x, edge_index):
        return self.conv(x, edge_index)


def subject_of(model):
    return open_subject(load_graph(DATA), model, {})


@pytest.mark.parametrize("attack", ["link-stealing", "weights", "linkteller"])
def test_a_model_that_reads_no_edge_gains_exactly_nothing(attack):
    for model, options in ((Mlp(), {}), (Mlp(0.5), {}), (None, {"arch": "mlp"})):
        record = graphward.invert(DATA, model, attack=attack, **options)
        assert record.controls["edge_free"] == record.metrics["auc"]
        assert record.controls["edge_free_ap"] == record.metrics["ap"]


@pytest.mark.parametrize("model", [SumsByHand, NeighboursOnly])
def test_a_model_that_reads_edges_is_not_its_own_control(model):
    assert not meets_no_edges(subject_of(model()), Knowledge(model=True))


def test_a_control_that_cannot_learn_gives_way_to_the_built_in_one():
    for model, is_built_in in ((trained(DATA), False), (NeighboursOnly(), True)):
        subject = subject_of(model)
        control, service = edge_free_target(subject, Knowledge(model=True), subject.service, 0)
        assert isinstance(control, Network) == is_built_in
        train = subject.graph.split.train
        decisions, is_rare = service.lookup(train).argmax(axis=1), subject.graph.y[train] == 1
        assert decisions[is_rare].mean() > 0.7 > 0.3 > decisions[~is_rare].mean()
