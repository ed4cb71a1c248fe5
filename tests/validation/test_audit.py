"""The audit's rule, on scores whose origin is known."""

import datetime
from types import SimpleNamespace

import numpy as np
import pytest

from hilum import Finding, Grade, Result
from hilum.datasets.manifest import Case
from hilum.validation.audit import audit
from hilum.validation.scoring import Sample, Scored

COUNT = 600
TRUTH = np.arange(COUNT) % 2 == 0


@pytest.fixture(params=range(3))
def noise(request):
    random = np.random.default_rng(request.param)
    return lambda *shape: random.normal(size=(COUNT, *shape))


def audited(
    scores, truth=TRUTH, pixels=None, columns=(), earns=Grade.INTERNAL, control="image without lungs", **fields
):
    fields = {"patient": [str(each) for each in range(len(truth))]} | fields
    rows = [
        Scored(
            Case(None, "", **{name: values[index] for name, values in fields.items()}),
            SimpleNamespace(),
            Result("", "xray", {"ill": Finding(1 / (1 + np.exp(-score)), None, Grade.UNPROVEN, 0.5)}),
            controls={} if pixels is None else {control: pixels[index]},
        )
        for index, score in enumerate(scores)
    ]
    return audit(Sample("ill", rows, truth), method="a test", earns=earns, columns=columns)


def test_a_true_signal_passes(noise):
    verdict = audited(1.5 * TRUTH + noise(), pixels=noise(50), age_years=50 + 10 * noise())
    assert verdict.grade == "internal"
    assert verdict.controls_auc < 0.6
    assert set(verdict.controls_not_possible) == {"site", "source", "date", "view", "sex"}


def test_a_true_signal_passes_beside_a_shortcut_that_it_does_not_use(noise):
    assert audited(2 * TRUTH + noise(), view=np.where(TRUTH + noise() > 0.5, "AP", "PA")).grade == "internal"


def test_no_signal_is_unproven(noise):
    assert audited(noise(), pixels=noise(50)).grade == "unproven"


def test_a_shortcut_in_the_image_is_confounded(noise):
    pixels = noise(50)
    pixels[:, 7] += 3 * TRUTH
    verdict = audited(pixels[:, 7], pixels=pixels)
    assert verdict.grade == "confounded"
    assert "image without lungs" in verdict.reason


def test_a_shortcut_that_the_controls_see_only_noisily_is_confounded(noise):
    shortcut = 1.5 * TRUTH + noise()
    verdict = audited(shortcut, pixels=shortcut[:, None] + 0.3 * noise(1))
    assert verdict.controls_auc < verdict.auc.value
    assert verdict.grade == "confounded"


def test_a_model_that_does_nearly_as_well_without_the_lungs_is_confounded(noise):
    shortcut = 2.2 * TRUTH + noise()
    verdict = audited(shortcut, pixels=shortcut[:, None] + 0.6 * noise(1), control="own score without lungs")
    assert verdict.added_auc > 0.02
    assert verdict.grade == "confounded"


def test_a_band_of_dates_is_a_shortcut(noise):
    day = (np.where(TRUTH, 0, np.sign(noise()) * 100) + 15 * noise()).round()
    dates = [datetime.date(2020, 6, 1) + datetime.timedelta(each) for each in day]
    assert audited(-np.abs(day) / 30, date=dates).grade == "confounded"


def test_a_users_column_is_a_control_only_when_named(noise):
    portable = (3 * TRUTH + noise()) > 1.5
    scores, extra = 3 * portable + noise() / 3, [{"machine": str(each)} for each in portable]
    assert audited(scores, extra=extra).grade == "internal"
    assert audited(scores, extra=extra, columns=["machine"]).grade == "confounded"


@pytest.mark.parametrize("column", ["site", "source"])
def test_an_origin_that_equals_the_label_is_confounded(column, noise):
    assert audited(5 * TRUTH + noise(), **{column: np.where(TRUTH, "A", "B")}).grade == "confounded"


def test_a_score_that_knows_only_the_site_is_confounded(noise):
    site = TRUTH ^ (np.arange(COUNT) % 14 < 2)
    verdict = audited(5 * site + noise(), site=np.where(site, "A", "B"))
    assert verdict.sites == ("A", "B")
    assert verdict.grade == "confounded"


def test_many_films_of_few_patients_are_too_few(noise):
    verdict = audited(5 * TRUTH + noise(), patient=[str(each % 58) for each in range(COUNT)])
    assert (verdict.grade, verdict.sites) == ("unproven", ())


def test_one_side_alone_is_unproven(noise):
    assert audited(noise(), truth=np.ones(COUNT, bool)).grade == "unproven"


def test_one_good_site_cannot_carry_another_to_external(noise):
    site = np.arange(COUNT) < COUNT / 2
    verdict = audited(4 * TRUTH * site + noise(), site=np.where(site, "A", "B"), earns=Grade.EXTERNAL)
    assert (verdict.grade, "'B'" in verdict.reason) == ("internal", True)
