"""Preference pairs travel with the dataset."""

import curate
from tests.push.support import NEW

TABLE = "meta/curate_pairs/progress.parquet"


def test_pairs_are_pushed_and_read_by_the_hub_id(hub, user, root):
    expected = curate.pairs(root, "0-7", cameras="none", threshold=0)
    assert TABLE in user.push(root, NEW)["uploaded"]
    assert user.read_pairs(NEW).equals(expected)
