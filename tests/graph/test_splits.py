import numpy as np
import pytest

from graphward.graph.notes import Notes
from graphward.graph.splits import Masks, make_split


def sizes(split):
    return [len(nodes) for nodes in vars(split).values()]


def given(*counts):
    part = np.repeat(np.arange(4), counts)
    return np.arange(len(part)) % 2, Masks(*(part == number for number in range(3)))


def test_the_default_is_stratified_and_capped():
    y = (np.arange(20_000) % 50 == 0).astype(int)
    split = make_split(y, Masks(), Notes())
    assert sizes(split) == [2000, 500, 1000, 16_500]
    assert [y[nodes].sum() for nodes in vars(split).values()] == [40, 10, 20, 330]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ((100, 700, 2000, 2000), [100, 700, 2000, 2000]),
        ((5000, 2500, 2500, 0), [5000, 500, 1000, 3500]),
        ((87, 59, 37, 0), [50, 59, 37, 37]),
        ((100, 100, 800, 0), [50, 100, 425, 425]),
        ((800, 0, 200, 0), [440, 160, 200, 200]),
        ((100, 0, 0, 900), [100, 200, 200, 500]),
    ],
)
def test_a_given_split_changes_only_to_fill_the_pool(before, after):
    y, masks = given(*before)
    notes = Notes()
    split = make_split(y, masks, notes)
    assert sizes(split) == after
    assert masks.train[split.train].all() and not masks.train[split.test].any()
    assert any("moved to the pool" in note for note in notes.said) == (before[3] == 0)


def test_a_node_that_was_trained_on_is_never_tested():
    y, masks = given(20, 20, 20, 40)
    notes = Notes()
    split = make_split(y, Masks(masks.train, masks.validation, masks.train | masks.test), notes)
    assert split.test.tolist() == list(range(40, 60))
    assert notes.counts["nodes_in_several_parts"] == 20 and notes.warnings


@pytest.mark.parametrize("seed", range(150))
def test_any_labels_and_masks_give_a_usable_split(seed):
    rng = np.random.default_rng(seed)
    nodes = int(rng.choice([3, 4, 5, 8, 30, 300]))
    y = rng.integers(-1, rng.integers(2, 7), nodes)
    y[:3] = 0, 1, 1
    masks = [rng.random(nodes) < rng.random() if rng.random() < 0.5 else None for _ in range(3)]
    split = make_split(y, Masks(*masks), Notes())
    assert sorted(np.concatenate(list(vars(split).values()))) == list(range(nodes))
    assert len(split.train) > 0 and len(split.pool) >= len(split.test) > 0
    assert (y[np.concatenate([split.train, split.validation, split.test])] >= 0).all()
    if nodes >= 30:
        assert len(split.validation) > 0
        assert any(m is not None for m in masks) or set(y[split.train]) == set(y[y >= 0])
