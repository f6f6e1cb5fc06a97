"""Tiny link predictors in plain PyG, one for each way of calling, and a graph to train them on.

Nothing here imports Graphward. Import it as `links.user_models`; `trained(name)` gives a module
for `data()`, or for `typed_data()` if the name is in `TYPED`.
"""

from functools import cache

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import (
    GAE,
    VGAE,
    GATConv,
    GCNConv,
    HeteroConv,
    LightGCN,
    SAGEConv,
    to_hetero,
)
from torch_geometric.transforms import RandomLinkSplit, ToUndirected

NODES, FEATURES, WIDTH = 120, 8, 8


@cache
def data():
    """The test split of a graph in which nodes with like features link."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        x = torch.randn(NODES, FEATURES)
        likeness = -torch.cdist(x[:, :3], x[:, :3]) + 0.2 * torch.randn(NODES, NODES)
        edges = (likeness.triu(1) > -0.9).triu(1).nonzero().T
        whole = Data(x=x, edge_index=torch.cat([edges, edges.flip(0)], dim=1))
        return RandomLinkSplit(num_val=0, num_test=0.15, is_undirected=True)(whole)[2]


USERS, ITEMS = 50, 70
RATES, RATED = ("user", "rates", "item"), ("item", "rev_rates", "user")
METADATA = (["item", "user"], [RATES, RATED])


@cache
def typed_data():
    """The test split of users who rate items with like features. The items come first."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        whole = HeteroData()
        whole["item"].x, whole["user"].x = torch.randn(ITEMS, 6), torch.randn(USERS, 4)
        distances = torch.cdist(whole["user"].x[:, :2], whole["item"].x[:, :2])
        whole[RATES].edge_index = (distances < 0.8).nonzero().T
        split = RandomLinkSplit(0, 0.15, edge_types=RATES, rev_edge_types=RATED)
        return split(ToUndirected()(whole))[2]


def dot(z, pairs):
    return (z[pairs[0]] * z[pairs[1]]).sum(dim=-1)


def mlp(inputs, outputs=1):
    return nn.Sequential(nn.Linear(inputs, 16), nn.ReLU(), nn.Linear(16, outputs))


class Embeddings(nn.Module):
    def __init__(self, conv=GCNConv, **options):
        super().__init__()
        self.first, self.last = conv(FEATURES, 16, **options), conv(16, WIDTH, **options)

    def forward(self, x, edge_index):
        return self.last(self.first(x, edge_index).relu_(), edge_index)

    def own(self, graph, pairs):
        return dot(self(graph.x, graph.edge_index), pairs)


class EncodeDecode(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = Embeddings(cached=True)

    def encode(self, x, edge_index):
        return self.encoder(x, edge_index)

    def decode(self, z, edge_label_index):
        return dot(z, edge_label_index)

    def own(self, graph, pairs):
        return self.decode(self.encode(graph.x, graph.edge_index), pairs)


class MlpDecoder(EncodeDecode):
    """Gives probabilities."""

    def __init__(self):
        super().__init__()
        self.encoder, self.head = Embeddings(SAGEConv), mlp(WIDTH)

    def decode(self, z, pairs):
        return self.head(z[pairs[0]] * z[pairs[1]]).squeeze().sigmoid()

    def own(self, graph, pairs):
        return self.head(self.encode(graph.x, graph.edge_index)[pairs].prod(dim=0)).flatten()


class RowDecoder(MlpDecoder):
    def decode(self, left, right):
        return self.head(left * right)

    def own(self, graph, pairs):
        return self.decode(*self.encode(graph.x, graph.edge_index)[pairs]).flatten()


class PairsInForward(nn.Module):
    """Its score depends on which end comes first."""

    def __init__(self):
        super().__init__()
        self.encoder, self.head = Embeddings(GATConv), mlp(3 * WIDTH)

    def forward(self, x, edge_index, edge_label_index):
        left, right = self.encoder(x, edge_index)[edge_label_index]
        return self.head(torch.cat([left, right, left * right], dim=1))

    def own(self, graph, pairs):
        return self(graph.x, graph.edge_index, pairs).flatten()


class TakesData(nn.Module):
    """Gives two columns."""

    def __init__(self):
        super().__init__()
        self.encoder, self.head = Embeddings(), mlp(WIDTH, 2)

    def forward(self, data):
        left, right = self.encoder(data.x, data.edge_index)[data.edge_label_index]
        return self.head(left * right).log_softmax(dim=1)

    def own(self, graph, pairs):
        both = self(Data(x=graph.x, edge_index=graph.edge_index, edge_label_index=pairs))
        return both[:, 1] - both[:, 0]


class _Variational(Embeddings):
    def forward(self, x, edge_index):
        mean = super().forward(x, edge_index)
        return mean, torch.full_like(mean, -3.0)


def gae():
    return GAE(Embeddings())


def vgae():
    return VGAE(_Variational())


def lightgcn():
    return LightGCN(NODES, WIDTH, 2)


class _Sage(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = SAGEConv((-1, -1), 16), SAGEConv((-1, -1), WIDTH)

    def forward(self, x, edge_index):
        return self.last(self.first(x, edge_index).relu(), edge_index)


def typed_embeddings():
    return to_hetero(_Sage(), METADATA)


class TypedPairs(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.head = typed_embeddings(), mlp(WIDTH)

    def forward(self, x_dict, edge_index_dict, edge_label_index):
        z, (users, items) = self.encoder(x_dict, edge_index_dict), edge_label_index
        return self.head(z["user"][users] * z["item"][items]).view(-1)

    def own(self, graph, pairs):
        return self(graph.x_dict, graph.edge_index_dict, pairs)


class TypedDecoder(nn.Module):
    def __init__(self):
        super().__init__()
        widths = {RATES: (4, 6), RATED: (6, 4)}
        self.conv = HeteroConv({key: SAGEConv(own, WIDTH) for key, own in widths.items()})
        self.head = mlp(WIDTH)

    def encode(self, x_dict, edge_index_dict):
        return self.conv(x_dict, edge_index_dict)

    def decode(self, z, pairs):
        return self.head(z["user"][pairs[0]] * z["item"][pairs[1]]).view(-1)

    def own(self, graph, pairs):
        return self.decode(self.encode(graph.x_dict, graph.edge_index_dict), pairs)


class TypedTables(nn.Module):
    """Learns a row for each node, and reads no feature."""

    def __init__(self, users=USERS, items=ITEMS):
        super().__init__()
        self.users, self.items = nn.Embedding(users, WIDTH), nn.Embedding(items, WIDTH)
        self.encoder = typed_embeddings()

    def forward(self, data):
        x = {"user": self.users(data["user"].node_id), "item": self.items(data["item"].node_id)}
        z, (users, items) = self.encoder(x, data.edge_index_dict), data[RATES].edge_label_index
        return (z["user"][users] * z["item"][items]).sum(dim=1)

    def own(self, graph, pairs):
        graph = graph.clone()
        for store in graph.node_stores:
            store.node_id = torch.arange(store.num_nodes)
        graph[RATES].edge_label_index = pairs
        return self(graph)


MODELS = {
    "embeddings": Embeddings,
    "encode-decode": EncodeDecode,
    "mlp-decoder": MlpDecoder,
    "row-decoder": RowDecoder,
    "pairs-in-forward": PairsInForward,
    "takes-data": TakesData,
    "gae": gae,
    "vgae": vgae,
    "lightgcn": lightgcn,
}
TYPED = {
    "typed-embeddings": typed_embeddings,
    "typed-pairs": TypedPairs,
    "typed-decoder": TypedDecoder,
    "typed-tables": TypedTables,
}


def own_scores(module, graph, pairs):
    """The log-odds that the module's owner would compute for (2, P) pairs."""
    if isinstance(module, GAE):
        return module.decode(module.encode(graph.x, graph.edge_index), pairs, sigmoid=False)
    if isinstance(module, LightGCN):
        return module(graph.edge_index, pairs)
    if not hasattr(module, "own"):
        z = module(graph.x_dict, graph.edge_index_dict)
        return (z["user"][pairs[0]] * z["item"][pairs[1]]).sum(dim=1)
    return module.own(graph, pairs)


@cache
def trained(name, epochs=25):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module, graph = (MODELS | TYPED)[name](), typed_data() if name in TYPED else data()
        links = graph[RATES].edge_index if name in TYPED else graph.edge_index
        counts = (USERS, ITEMS) if name in TYPED else (NODES, NODES)
        own_scores(module, graph, links)  # which gives lazy layers their weights
        optimiser = torch.optim.Adam(module.parameters(), lr=0.03)
        for _ in range(epochs):
            random = torch.stack([torch.randint(count, links.shape[1:]) for count in counts])
            scores = own_scores(module, graph, torch.cat([links, random], dim=1))
            truth = (torch.arange(len(scores)) < links.shape[1]).float()
            optimiser.zero_grad()
            binary_cross_entropy_with_logits(scores, truth).backward()
            optimiser.step()
    return module.eval()
