import numpy as np

from tapestry_ops.members.neural.fold import Fold
from tapestry_ops.members.neural.old_seasons import old_seasons
from tapestry_ops.members.neural.settings import NetworkRecipe
from tests.made_up import training_data


def test_old_seasons_take_each_locations_modern_size_even_where_no_laboratory_reported():
    data = training_data()
    data.fluview["positivity"][:, 0] = np.nan
    old = old_seasons(data.fluview, data.training.signals)
    sizes = [np.nanpercentile(panel.values, 95, axis=0) for panel in (old, data.training.signals)]
    np.testing.assert_allclose(*sizes, rtol=1e-4)


def test_the_old_seasons_stand_for_their_stated_weight_in_any_sample():
    fold = Fold(NetworkRecipe(), training_data())
    _, old = fold.old
    joined = fold.labels.with_some_of(old, np.tile(np.arange(len(old.values)), 2), weight=0.6)
    np.testing.assert_allclose((joined.native_weight * fold.scale[..., None]).sum(), 1.6, rtol=1e-4)
