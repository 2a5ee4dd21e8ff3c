"""The public objects that version 0.2.0 added open from its pickles."""

import pickle

import pytest
from numpy.testing import assert_allclose, assert_array_equal

import twomeans as tm


@pytest.fixture(scope="module")
def stored(root):
    return pickle.loads((root / "tests/fixtures/format2/objects.pickle").read_bytes())


def test_rules_and_models_give_their_results(stored):
    assert tm.a_loss(3, method=stored["margin_loss"]) == pytest.approx(0.8192191559)
    assert stored["rule_analysis"].a_loss == tm.a_loss(3, 1, stored["equations"])
    assert stored["general_analysis"].error_rate == pytest.approx(0.1424947936)
    assert stored["general_analysis"].model == stored["general_mixture"]
    assert float(stored["crossings"][0]) == pytest.approx(3.011316345)
    assert "A-Loss" in stored["derivation"].latex()


def test_results_on_data_are_complete(stored):
    rows, fit = stored["X"], stored["fit"]
    is_kept = fit.labels_ >= 0
    assert_array_equal(fit.predict(rows)[is_kept], fit.labels_[is_kept])
    assert_allclose(fit.compute_intervals().mean(axis=-1), fit.cluster_centers_)
    diagnosis = tm.diagnose(rows, stored["labels"], n_clusters=3)
    assert_array_equal(stored["diagnosis"].ranking, diagnosis.ranking)
    assert len(stored["selection"].to_frame()) == 2
    assert stored["simulation"]["2-means"].mean > 0.0668
