import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn import metrics

from hilum.bundles.card import FindingCard
from hilum.screening.calls import probability
from hilum.validation.calibration import calibrated
from hilum.validation.metrics import operating_point
from hilum.validation.statistics import auc, estimate, point, rank_correlation

# Few distinct scores, so that there are many ties. The last two cases ensure both sides.
CASES = st.lists(st.tuples(st.booleans(), st.integers(0, 6), st.integers(1, 3)), max_size=60).map(
    lambda rows: [np.array(column) for column in zip(*rows, (True, 5, 1), (False, 2, 1), strict=True)]
)


@given(CASES)
def test_auc_equals_scikit_learns(cases):
    truth, scores, weights = cases
    expected = metrics.roc_auc_score(truth, scores, sample_weight=weights)
    assert auc(truth, scores)(weights[None].astype(float))[0] == pytest.approx(expected)


@given(CASES)
def test_rates_equal_scikit_learns(cases):
    truth, scores, _ = cases
    flagged = scores > 3
    found = operating_point("", truth, flagged, np.arange(len(truth)), truth.mean())
    sensitivity, specificity = metrics.recall_score(truth, flagged), metrics.recall_score(~truth, ~flagged)
    counts = [found.true_negatives, found.false_positives, found.false_negatives, found.true_positives]
    assert counts == metrics.confusion_matrix(truth, flagged).ravel().tolist()
    for ours, theirs in (
        (found.accuracy, metrics.accuracy_score(truth, flagged)),
        (found.sensitivity, sensitivity),
        (found.specificity, specificity),
        (found.precision, metrics.precision_score(truth, flagged)),
        (found.f1, metrics.f1_score(truth, flagged)),
        (found.g_mean, np.sqrt(sensitivity * specificity)),
        (found.positive_predictive_value, metrics.precision_score(truth, flagged)),
        (found.negative_predictive_value, metrics.precision_score(~truth, ~flagged)),
    ):
        assert ours.value == pytest.approx(theirs)


@given(CASES)
def test_spearman_equals_scipys(cases):
    truth, scores, _ = cases
    assert point(rank_correlation(truth, scores), len(truth)) == pytest.approx(spearmanr(truth, scores)[0], abs=1e-6)


@given(CASES)
def test_thresholds_reach_their_sensitivity_and_specificity(cases):
    truth, scores, _ = cases
    thresholds = calibrated(FindingCard(classes=("ill",)), truth, scores.astype(float)).thresholds
    assert np.mean(scores[truth] >= thresholds.sensitive) >= 0.95 > np.mean(scores[truth] > thresholds.sensitive)
    assert np.mean(scores[~truth] <= thresholds.specific) >= 0.9 > np.mean(scores[~truth] < thresholds.specific)


def test_an_auc_within_strata_ignores_differences_between_them():
    site = np.repeat([0, 1], 100)
    truth = np.arange(200) % 100 < np.where(site, 90, 10)
    assert point(auc(truth, site), 200) == pytest.approx(0.9)
    assert point(auc(truth, site, site), 200) == 0.5


def test_more_films_of_the_same_patients_do_not_narrow_the_interval():
    random = np.random.default_rng(0)
    truth = np.arange(80) < 40
    scores, patients = truth + random.normal(size=80), np.arange(80)
    once = estimate(auc(truth, scores), patients)
    often = estimate(auc(np.tile(truth, 9), np.tile(scores, 9)), np.tile(patients, 9))
    assert (often.low, often.high) == pytest.approx((once.low, once.high))
    assert 0.15 < once.high - once.low < 0.3


def test_calibration_recovers_known_probabilities():
    random = np.random.default_rng(0)
    scores = random.normal(0, 4, 20_000)
    truth = random.random(len(scores)) < 1 / (1 + np.exp(1 - scores / 2))
    calibration = calibrated(FindingCard(classes=("ill",)), truth, scores).calibration
    assert probability(2, calibration) == pytest.approx(0.5, abs=0.02)
    assert calibration.slope == pytest.approx(0.5, abs=0.03)
