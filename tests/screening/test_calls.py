import pytest
from hypothesis import given
from hypothesis import strategies as st

from hilum import Grade
from hilum.bundles.card import Calibration, FindingCard, Thresholds
from hilum.screening.calls import judge, probability

SCORES = st.floats(-1000, 1000)


def judged(scores, spreads, cards):
    return judge([scores], [spreads], [{}], cards, {})[0]


def card(grade=Grade.EXTERNAL, classes=("ill",), thresholds=(-1, 1)):
    return FindingCard(
        classes=classes, grade=grade, thresholds=Thresholds(sensitive=thresholds[0], specific=thresholds[1])
    )


@pytest.mark.parametrize("thresholds", [(-1, 1), (1, -1)])
@pytest.mark.parametrize(
    ("grade", "calls"),
    [
        (Grade.EXTERNAL, ["negative", "uncertain", "positive"]),
        (Grade.INTERNAL, ["uncertain", "uncertain", "positive"]),
        (Grade.CONFOUNDED, [None] * 3),
        (Grade.UNPROVEN, [None] * 3),
    ],
)
def test_the_grade_limits_the_calls(grade, calls, thresholds):
    cards = {"ill": card(grade, thresholds=thresholds)}
    assert [judged([score], [0], cards)["ill"].call for score in (-2, 0, 2)] == calls


def test_an_unsteady_score_is_uncertain_and_says_so():
    finding = judged([1.5], [0.8], {"ill": card()})["ill"]
    assert finding.call == "uncertain"
    assert "unsteady" in finding.note


def test_prevalence_follows_bayes_rule():
    assert probability(2.1972246, Calibration(prevalence=0.5), prevalence=0.1) == pytest.approx(0.5)


@given(SCORES, SCORES)
def test_covid_is_never_likelier_than_pneumonia(wide, narrow):
    cards = {"pneumonia": card(classes=("pneumonia", "covid")), "covid": card(classes=("covid",))}
    findings = judged([wide, narrow], [0, 0], cards)
    assert 0 <= findings["covid"].probability <= findings["pneumonia"].probability <= 1
    assert findings["covid"].call != "positive" or findings["pneumonia"].call == "positive"
