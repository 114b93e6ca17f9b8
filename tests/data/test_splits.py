import numpy as np
import pytest

from gt_jax.data.splits import random_split, scaffold_split, stratified_split

SHARES = (0.8, 0.1, 0.1)


def sizes(split):
    return [len(rows) for rows in split.values()]


@pytest.mark.parametrize("count", [*range(1, 21), 101])
def test_every_row_is_in_exactly_one_split(count):
    rows = np.arange(count)
    for split in (
        random_split(count, SHARES, 0),
        stratified_split(rows % 2, SHARES, 0),
        scaffold_split(rows, SHARES),
        scaffold_split(rows, SHARES, 0),
    ):
        assert sorted(np.concatenate(list(split.values()))) == rows.tolist()
        assert min(sizes(split)) >= 1 if count >= 3 else sizes(split) == [count, 0, 0]


def test_the_seed_decides():
    tests = [random_split(100, SHARES, seed)["test"].tolist() for seed in (0, 0, 1)]
    assert tests[0] == tests[1] != tests[2]


def test_a_share_of_zero_gives_an_empty_split():
    assert sizes(random_split(10, (0.9, 0.1, 0), 0)) == [9, 1, 0]
    assert sizes(scaffold_split(np.arange(10) // 3, (0.8, 0.2, 0), 0))[2] == 0


@pytest.mark.parametrize("seed", range(3))
def test_stratified_splits_hold_their_share_of_each_class(seed):
    classes = np.repeat([0, 1, 2], [170, 20, 10])
    counts = [
        np.bincount(classes[r]).tolist() for r in stratified_split(classes, SHARES, seed).values()
    ]
    assert counts == [[136, 16, 8], [17, 2, 1], [17, 2, 1]]


@pytest.mark.parametrize("seed", [None, 0, 1])
def test_a_scaffold_stays_in_one_split_and_the_commonest_is_trained_on(seed):
    scaffolds = np.random.default_rng(0).zipf(1.3, 500)
    split = scaffold_split(scaffolds, SHARES, seed)
    train, valid, test = (set(scaffolds[rows].tolist()) for rows in split.values())
    assert not (train & valid or train & test or valid & test)
    assert 1 in train
    np.testing.assert_allclose(sizes(split), [400, 50, 50], atol=5)


def test_a_single_scaffold_goes_to_training():
    assert sizes(scaffold_split(np.zeros(10, int), SHARES)) == [10, 0, 0]
