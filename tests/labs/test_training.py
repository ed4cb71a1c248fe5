import labs_data
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from panels import cohort, saved, screened
from sklearn.impute import KNNImputer

import hilum
from hilum.bundles.bundle import open_bundle
from hilum.datasets.splits import fold_of
from hilum.labs.imputation import by_neighbours, by_regression
from hilum.labs.training.averages import donors_of

QUICK = {"schedule": {"epochs": 4, "min_steps": 200}}


def train(folder, rows, recipe="logistic", **options):
    return hilum.train("labs", saved(folder / "cases.csv", rows), folder / "model", recipe=recipe, **options)


@pytest.mark.parametrize("recipe", ["default", "acgan", "cnn", "svm", "forest", "naive-bayes"])
def test_each_recipe_learns_a_planted_signal_and_stores_no_row(recipe, tmp_path):
    rows = cohort(500, effect=1.3)
    training = train(tmp_path, rows, recipe, settings=QUICK)
    finding = training.evaluation.findings["covid"]
    assert (finding.auc > 0.82, finding.grade) == (True, "internal")
    important = {each.name for each in training.bundle.card.figures[:2]}
    assert important == {"Importance of CRP", "Importance of Lymphocytes"}

    preparation = training.bundle.card.preparation
    columns = [name for name in rows[0] if "(" in name]
    stored = b"".join(path.read_bytes() for path in training.bundle.folder.iterdir())
    assert b"support_vectors" not in stored
    assert rows[7]["patient"].encode() not in stored
    assert not any(np.array([row[name] for name in columns], np.float32).tobytes() in stored for row in rows)
    assert len(preparation["donors"]) <= len(rows) / 10


def test_which_tests_were_ordered_does_not_drive_the_score(tmp_path):
    """Ferritin is ordered for nearly all of the ill and few of the others, and no value tells anything."""
    random = np.random.default_rng(1)
    rows = [
        row
        | {
            "Ferritin (ug/L)": f"{random.lognormal(5, 0.5):.0f}"
            * (random.random() < (0.95 if row["label"] == "covid" else 0.1))
        }
        for row in cohort(900, effect=0)
    ]
    finding = train(tmp_path, rows, "default").evaluation.findings["covid"]
    assert finding.audits[0].control_aucs["which values are missing"] > 0.85
    assert (finding.auc < 0.62, finding.grade) == (True, "unproven")


def test_a_column_without_a_laboratory_unit_is_no_value(tmp_path):
    rows = [
        row | {"Stay (days)": str(int(row["label"] == "covid")), "IL-6 (pg/mL)": row["LDH (U/L)"]}
        for row in cohort(200)
    ]
    values = train(tmp_path, rows).bundle.card.columns
    assert ("il_6_pg_ml" in values, "stay_days" in values) == (True, False)


def test_any_table_of_numbers_can_be_learnt_and_screened(tmp_path):
    names = dict(zip(list(cohort(1)[0])[3:], "abcde", strict=True))
    rows = [{names.get(name, name): text for name, text in row.items()} for row in cohort(300, effect=2)]
    training = train(tmp_path, rows)
    assert training.evaluation.findings["covid"].auc > 0.9
    assert [each.status for each in screened(tmp_path, rows[:2], models=training.bundle.folder)] == ["ok", "ok"]
    assert screened(tmp_path, rows[:2])[0].reason.code == "unsupported_format"


def test_evaluation_leaves_out_the_training_rows_and_recalibration_keeps_the_weights(tmp_path):
    bundle = train(tmp_path, cohort(300)).bundle
    assert hilum.evaluate(bundle.folder, tmp_path / "cases.csv").trained_on == sum(
        fold_of(row["patient"]) != 0 for row in cohort(300)
    )
    assert hilum.evaluate(bundle.folder, saved(tmp_path / "some.csv", cohort(300)[:0:-1])).trained_on > 200
    other = saved(tmp_path / "other.csv", cohort(300, seed=1))
    assert hilum.evaluate(bundle.folder, other).findings["covid"].grade == "external"
    again = hilum.train("labs", other, tmp_path / "again", recipe="recalibrate", base=bundle.folder).bundle.card
    assert again.files["classifier.onnx"] == bundle.card.files["classifier.onnx"]
    assert again.findings["covid"].calibration != bundle.card.findings["covid"].calibration


@given(st.integers(0, 1000))
def test_imputation_agrees_with_scikit_learn_and_the_textbook(seed):
    random = np.random.default_rng(seed)
    donors, rows = random.normal(size=(30, 6)), random.normal(size=(8, 6))
    rows[:, 1:][random.random((8, 5)) < 0.4] = np.nan
    assert np.allclose(by_neighbours(rows, donors, 3), KNNImputer(n_neighbors=3).fit(donors).transform(rows))
    covariance = np.cov(donors.T)
    for row, filled in zip(rows, by_regression(rows, np.linalg.inv(covariance)), strict=True):
        known = ~np.isnan(row)
        assert np.allclose(filled, covariance[:, known] @ np.linalg.solve(covariance[np.ix_(known, known)], row[known]))


@given(st.integers(10, 120))
def test_each_donor_is_the_mean_of_ten_patients_or_more(count):
    shares = np.array(donors_of(np.eye(count)))
    assert shares.max() <= 0.1 + 1e-9
    assert (np.count_nonzero(shares, axis=0) == 1).all()


def test_the_starter_holds_its_cards_figures_on_its_held_out_patients(data, tmp_path):
    evaluation = hilum.evaluate("labs-starter", saved(tmp_path / "milan.csv", labs_data.milan(data)))
    assert evaluation.trained_on > 1200
    assert evaluation.findings["covid"].auc > 0.86
    figures = {each.name: each.estimate.value for each in open_bundle("labs-starter").card.figures}
    wuhan = hilum.evaluate("labs-starter", saved(tmp_path / "wuhan.csv", labs_data.wuhan(data)))
    assert wuhan.findings["covid"].auc == pytest.approx(figures["AUC in Wuhan"], abs=0.002)


@pytest.mark.parametrize("labels", [("0", "1"), ("Negative", "POSITIVE"), ("Not detected", "Detected")])
def test_a_swabs_result_serves_as_the_label(labels, tmp_path):
    rows = cohort(40)
    worded = [row | {"label": labels[row["label"] == "covid"]} for row in rows]
    first, second = (
        hilum.evaluate("labs-starter", saved(tmp_path / "a.csv", each)).findings["covid"] for each in (rows, worded)
    )
    assert (second.auc, second.positives, second.negatives) == (first.auc, 20, 20)
