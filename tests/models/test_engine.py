"""The engine against PyG's own layers."""

import numpy as np
import pytest
import torch
from plain_model import to_pyg
from scipy import sparse

from graphward.core.arrays import dense, replace_rows
from graphward.core.errors import InputError
from graphward.core.seeds import stream
from graphward.graph.inputs import Inputs
from graphward.models.base import Edit
from graphward.models.engine.fitting import Supervision, fit, fit_many
from graphward.models.engine.scaling import Scaling, scaled_product
from graphward.models.engine.tiled import Dropout, activated
from graphward.models.folder import load_model, save_model
from graphward.models.recipe import ARCHITECTURES, Recipe
from graphward.targets.folders import model_kinds
from graphward.targets.subject import default_subject
from graphward.tasks.classes import one_hot

every_architecture = pytest.mark.parametrize("arch", ARCHITECTURES)


def random_case(seed, arch, **settings):
    """A small graph with isolated nodes, and a model a few steps into training on it."""
    rng = np.random.default_rng(seed)
    x = rng.normal(2, 3, (40, 9)).astype(np.float32)
    if seed % 2:
        x = sparse.csr_array(x * (rng.random(x.shape) < 0.3))
    inputs = Inputs(x).with_edges(rng.integers(35, size=(2, 70)))
    nodes, labels = rng.permutation(40)[:12], rng.integers(3, size=12)
    shape = {"layers": 1 + (seed + 1) % 3, "hidden": (8, 40)[seed // 2 % 2], "epochs": 5}
    recipe = Recipe(arch=arch, **{**shape, **settings})
    return inputs, nodes, labels, fit(recipe, inputs, nodes, one_hot(labels, 3), stream(seed))


def plain_logits(module, inputs):
    return module(torch.tensor(dense(inputs.x)), torch.tensor(inputs.edge_index))


@every_architecture
@pytest.mark.parametrize("seed", range(4))
def test_outputs_and_gradients_match_pyg(arch, seed):
    inputs, nodes, labels, network = random_case(seed, arch)
    module = to_pyg(network)
    expected = plain_logits(module, inputs)
    asked = np.concatenate([nodes, nodes[:2]])
    np.testing.assert_allclose(network.logits(inputs), expected.detach(), atol=1e-4)
    np.testing.assert_allclose(network.logits(inputs, asked), expected.detach()[asked], atol=1e-4)

    loss = torch.nn.functional.cross_entropy
    loss(expected[nodes], torch.tensor(labels)).backward()
    training = network.training(inputs, nodes, stream(0), fresh=False)
    loss(training.forward(dropout=False).logits, torch.tensor(labels)).backward()
    for name, ours in zip(network.weights(), training.parameters(), strict=True):
        theirs = module.get_parameter(name).grad
        gradient = ours.grad[:, 0].T if ours.ndim == 3 else ours.grad.reshape(theirs.shape)
        np.testing.assert_allclose(gradient, theirs, atol=1e-4, err_msg=name)


@every_architecture
def test_training_follows_torch_adam_on_pyg(arch):
    inputs, nodes, labels, start = random_case(0, arch, dropout=0, epochs=10)
    module = to_pyg(start)
    optimiser = torch.optim.Adam(module.parameters(), lr=0.01, weight_decay=5e-4)
    for _ in range(10):
        optimiser.zero_grad()
        logits = plain_logits(module, inputs)[nodes]
        torch.nn.functional.cross_entropy(logits, torch.tensor(labels)).backward()
        optimiser.step()
    ours = fit(start.recipe, inputs, nodes, one_hot(labels, 3), stream(0), start=start)
    expected = plain_logits(module, inputs).detach()
    np.testing.assert_allclose(ours.logits(inputs), expected, atol=5e-3)


@every_architecture
def test_a_batch_trains_the_models_that_single_runs_do(arch):
    inputs, nodes, labels, network = random_case(1, arch, epochs=15)

    def supervisions():
        return [Supervision(nodes[:n], one_hot(labels[:n], 3), stream(n)) for n in (3, 7, 12)]

    for examples, batched in zip(
        supervisions(), fit_many(network.recipe, inputs, supervisions()), strict=True
    ):
        alone = fit(network.recipe, inputs, *examples)
        np.testing.assert_allclose(batched.logits(inputs), alone.logits(inputs), atol=1e-3)


def test_dropout_keeps_half_of_the_units_and_is_new_each_pass(demo):
    nodes = np.arange(demo.inputs.nodes)
    network = fit(Recipe(arch="mlp", epochs=0), demo.inputs, nodes, one_hot(demo.y, 16), stream(0))
    passing = {
        "convs.0.weight": np.zeros((16, network.features)),
        "convs.0.bias": np.ones(16),
        "convs.1.weight": np.eye(16),
        "convs.1.bias": np.zeros(16),
    }
    training = network.with_weights(passing).training(demo.inputs, nodes, stream(0), fresh=False)
    first, second = (training.forward().logits.detach().numpy() for _ in range(2))
    assert set(np.unique(first)) == {0, 2}
    assert first.mean() == pytest.approx(1, abs=0.03)
    assert (first == second).mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("arch", ["gcn", "sage", "gat", "gin"])
def test_weights_of_zero_and_one_give_the_subgraph_and_true_gradients(arch):
    inputs, _, _, network = random_case(0, arch)
    keep = np.random.default_rng(0).random(inputs.edges.shape[1]) < 0.5
    expected = plain_logits(to_pyg(network), inputs.with_edges(inputs.edges[:, keep])).detach()
    relaxed = network.relaxed(inputs, torch.tensor(keep).float()).logits
    np.testing.assert_allclose(relaxed, expected, atol=1e-4)

    def loss(weight):
        return network.relaxed(inputs, weight).logits.square().sum()

    weight = torch.full((len(keep),), 0.7, requires_grad=True)
    gradient = torch.autograd.grad(loss(weight), weight)[0]
    step = 2e-3 * gradient.sign()
    measured = (loss(weight.detach() + step) - loss(weight.detach() - step)) / 2
    assert float(gradient @ step) == pytest.approx(float(measured), rel=0.03)


@every_architecture
@pytest.mark.parametrize("seed", range(2))
def test_edits_equal_a_full_pass_on_the_edited_features(arch, seed):
    inputs, _, _, network = random_case(seed, arch)
    edits = [Edit(np.array([3, 1]), inputs.x[[7, 8]] * 2), Edit(np.array([39]), inputs.x[[0]])]
    for edit, logits in zip(edits, network.edited_logits(inputs, edits), strict=True):
        edited = inputs.with_features(replace_rows(inputs.x, *edit))
        np.testing.assert_allclose(logits, network.logits(edited), atol=1e-4)


def test_scaling_standardises_a_table_however_it_is_stored():
    rng = np.random.default_rng(0)
    columns = [rng.normal(5e5, 1e5, 300), rng.normal(0, 1e-3, 300), *(rng.random((20, 300)) < 0.1)]
    x = np.stack(columns, axis=1).astype(np.float32)
    expected = np.hstack([(x[:, :2] - x[:, :2].mean(0)) / x[:, :2].std(0), x[:, 2:]])
    for stored in (x, sparse.csr_array(x)):
        np.testing.assert_allclose(dense(Scaling.fit(stored)(stored)), expected, atol=1e-3)


@pytest.mark.parametrize("name", ["Cora", "CiteSeer", "PubMed"])
def test_citation_graphs_keep_their_features_as_stored(named, name):
    x = named(name).inputs.x
    assert Scaling.fit(x)(x) is x


@pytest.mark.parametrize(("name", "least"), [("Cora", 0.79), ("Computers", 0.78)])
def test_the_default_target_learns(named, name, least):
    graph = named(name)
    assert (default_subject(graph).test_predictions == graph.y[graph.split.test]).mean() >= least


def test_a_folder_gives_the_model_back_and_names_any_damage(tmp_path):
    inputs, _, _, network = random_case(0, "gat")
    save_model(network, tmp_path)
    restored = load_model(tmp_path, model_kinds())
    np.testing.assert_array_equal(restored.logits(inputs), network.logits(inputs))
    assert restored.fingerprint == network.fingerprint

    weights, description = tmp_path / "weights.safetensors", tmp_path / "model.json"
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    with pytest.raises(InputError, match="not the file that was saved"):
        load_model(tmp_path, model_kinds())
    description.write_text(description.read_text().replace('"format": 2', '"format": 3'))
    with pytest.raises(InputError, match="Upgrade Graphward"):
        load_model(tmp_path, model_kinds())


@every_architecture
@pytest.mark.parametrize("seed", [0, 2, 4])
def test_rows_too_many_to_copy_train_the_same_model(arch, seed, monkeypatch):
    inputs, _, _, copied = random_case(seed, arch)
    monkeypatch.setattr("graphward.models.engine.tiled._TILE_ROWS", 7)
    monkeypatch.setattr("graphward.models.engine.plan.TOO_MANY_TO_COPY", 1)
    gathered = random_case(seed, arch)[3]
    np.testing.assert_allclose(gathered.logits(inputs), copied.logits(inputs), atol=1e-3)


@pytest.mark.parametrize("offset", [0, 1e5])
def test_a_scaled_product_keeps_its_digits_far_from_zero(offset):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(offset, 2, (50, 9)).astype(np.float32), rng.normal(size=(9, 3))
    shift, scale = x.mean(axis=0), 1 / x.std(axis=0)
    expected = (x.astype(float) - shift) * scale @ weights
    found = scaled_product(Scaling(shift, scale), x, weights)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_tiled_layer_has_the_values_and_gradients_of_its_parts(monkeypatch):
    monkeypatch.setattr("graphward.models.engine.tiled._TILE_ROWS", 7)
    torch.manual_seed(0)
    rows, above = torch.randn(30, 5), torch.randn(30, 2, 4)
    weight, bias = torch.randn(5, 2, 4, requires_grad=True), torch.randn(2, 4, requires_grad=True)
    dropout = Dropout((torch.rand(9, 2, 4) < 0.7) / 0.7, torch.randint(9, (30,)), 0.7)
    plain = (torch.tensordot(rows, weight, 1) + bias).relu() * dropout.masks()
    found, expected = (
        (out, *torch.autograd.grad(out, (weight, bias), above))
        for out in (activated(rows, weight, bias, dropout), plain)
    )
    torch.testing.assert_close(found, expected)
