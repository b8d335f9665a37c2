from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialmark.data.samples import Dataset, Sample
from dialmark.data.split import random_subset, split_by_group
from dialmark.errors import InputError

KINDS = ["pressure"] * 6 + ["current"] * 3 + ["voltage"]
SAMPLES = tuple(Sample(str(n), f"{n}.jpg", value=n, type=KINDS[n % 10]) for n in range(200))


def ids(samples):
    return {sample.id for sample in samples}


def test_a_larger_limit_extends_a_smaller_one_whatever_the_order_of_the_rows():
    few = random_subset(Dataset("d", SAMPLES), 10).samples
    more = random_subset(Dataset("d", SAMPLES[::-1]), 30).samples
    assert (len(few), len(more)) == (10, 30)
    assert ids(few) < ids(more)
    assert ids(few) not in (
        ids(SAMPLES[:10]),
        ids(random_subset(Dataset("d", SAMPLES), 10, 1).samples),
    )


def test_a_limit_of_zero_is_refused():
    with pytest.raises(InputError, match="at least 1"):
        random_subset(Dataset("d", SAMPLES), 0)


def test_each_split_gets_its_share_of_each_type():
    parts = split_by_group(SAMPLES, {"train": 70, "validation": 10, "test": 20})
    assert Counter(s.type for s in parts["test"]) == {"pressure": 24, "current": 12, "voltage": 4}
    assert [len(part) for part in parts.values()] == [140, 20, 40]


def test_strata_of_one_sample_are_shared_out_too():
    samples = [Sample(str(n), str(n), value=1, type=str(n)) for n in range(50)]
    assert len(split_by_group(samples, {"train": 0.8, "test": 0.2})["test"]) == 10


def test_the_seed_alone_decides_a_split():
    def held_out(samples, seed):
        return ids(split_by_group(samples, {"train": 0.8, "test": 0.2}, seed)["test"])

    assert held_out(SAMPLES, 1) == held_out(SAMPLES[::-1], 1) != held_out(SAMPLES, 2)


@given(st.lists(st.tuples(st.integers(0, 30), st.none() | st.sampled_from("abcdef")), min_size=1))
def test_neither_a_group_nor_a_photo_is_ever_parted(rows):
    samples = [Sample(str(n), str(photo), 1, group=group) for n, (photo, group) in enumerate(rows)]
    train, test = split_by_group(samples, {"train": 0.9, "test": 0.1}).values()
    assert sorted([*train, *test], key=lambda sample: int(sample.id)) == samples
    assert not {s.image for s in train} & {s.image for s in test}
    assert {s.group for s in train} & {s.group for s in test} <= {None}


def test_a_small_share_still_gets_a_group():
    assert len(split_by_group(SAMPLES[:3], {"train": 0.99, "test": 0.01})["test"]) == 1
