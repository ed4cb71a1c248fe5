import shutil

import pydicom
import pytest
from making import WITHOUT_TORCH, lines, run
from panels import HEALTHY, PANEL, saved

import hilum
from hilum.bundles.bundle import open_bundle, seal
from hilum.bundles.card import Thresholds
from hilum.results import Grade

NORMAL = {"spo2": 98, "respiratory_rate": 16}


@pytest.fixture
def dicom_of(data, tmp_path):
    def make(name, **tags):
        dataset = pydicom.dcmread(data / "xray/fullsize/frontal/RG1_J2KI.dcm")
        dataset.update(tags)
        dataset.save_as(tmp_path / name)
        return tmp_path / name

    return make


def planted_cough(folder, threshold):
    """The starter, as if it had passed the audit with both thresholds here."""
    starter = open_bundle("cough-starter")
    changes = {"grade": Grade.EXTERNAL, "thresholds": Thresholds(sensitive=threshold, specific=threshold)}
    findings = {"covid": starter.card.findings["covid"].model_copy(update=changes)}
    return seal(shutil.copytree(starter.folder, folder), starter.card.model_copy(update={"findings": findings})).folder


def test_the_command_joins_every_kind(film, cough, tmp_path):
    panel = saved(tmp_path / "<b>labs.csv", [PANEL])
    options = "--age 64 --sex m --spo2 93 --respiratory-rate 22 --temperature 38.4 --symptom cough --symptom fever"
    done = run(
        "triage",
        film,
        cough,
        panel,
        tmp_path / "gone",
        *options.split(),
        "--json",
        "--report",
        tmp_path / "a.html",
        before=WITHOUT_TORCH,
    )
    (outcome,) = lines(done)
    assert (done.returncode, outcome["level"]) == (0, "priority")
    assert [each["kind"] for each in outcome["results"]] == ["xray", "cough", "labs", None]
    assert "The panel is positive for covid." in outcome["reasons"]
    assert len(outcome["missing"]) == 1
    page = (tmp_path / "a.html").read_text()
    assert ("&lt;b&gt;labs.csv" in page, "<b>" in page, "would lean negative" in page) == (True, False, True)
    assert "NOT ASSESSED" in run("triage").stdout


def test_a_positive_cough_leads_to_imaging_or_a_test(cough, tmp_path):
    outcome = hilum.triage(cough, models=planted_cough(tmp_path / "model", -99), **NORMAL)
    assert outcome.level == "priority"
    assert any("X-ray" in each and "PCR" in each for each in outcome.next_actions)


def test_a_negative_cough_rules_nobody_out(cough, tmp_path):
    model = planted_cough(tmp_path / "model", 99)
    outcome = hilum.triage(cough, models=model)
    assert (outcome.results[0].findings["covid"].call, outcome.level) == ("negative", "not_assessed")
    assert hilum.triage(cough, models=model, spo2=92).level == "priority"


def test_without_a_call_the_advice_rests_on_symptoms_and_vital_signs(cough):
    with_sound, without = (hilum.triage(paths, symptoms=["cough", "fever"], **NORMAL) for paths in (cough, ()))
    assert with_sound.level == without.level == "routine"
    assert set(without.next_actions) <= set(with_sound.next_actions)
    assert any("PCR" in each for each in without.next_actions)


def test_two_patients_dicoms_are_refused(dicom_of):
    first = dicom_of("a.dcm", PatientID="one", PatientName="A^B")
    assert len(hilum.triage([first, dicom_of("b.dcm", PatientID="ONE", PatientName="A^B^C")]).results) == 2
    for tags in ({"PatientID": "two", "PatientName": "A^B"}, {"PatientID": "one", "PatientName": "Secret^Name"}):
        done = run("triage", first, dicom_of("b.dcm", **tags), "--spo2", 85, "--json")
        assert (done.returncode, done.stdout) == (2, "")
        assert ("different patients" in done.stderr, "alone are urgent" in done.stderr, "Secret" in done.stderr) == (
            True,
            True,
            False,
        )


def test_rows_and_films_of_different_patients_are_refused(dicom_of, tmp_path):
    unnamed = {name: text for name, text in PANEL.items() if name != "patient"}
    for rows, others in (
        ([PANEL, PANEL | {"patient": "p2"}], []),
        ([unnamed] * 2, []),
        ([PANEL], [dicom_of("a", PatientID="p2")]),
    ):
        with pytest.raises(hilum.UsageError) as error:
            hilum.triage([saved(tmp_path / "a.csv", rows), *others])
        assert error.value.code == "different_patients"


def test_the_stated_age_and_sex_reach_inputs_that_lack_them(tmp_path):
    bare = saved(tmp_path / "bare.csv", [{name: text for name, text in PANEL.items() if "(" in name}])
    (expected,) = hilum.screen(saved(tmp_path / "whole.csv", [PANEL]))
    assert hilum.triage(bare, age=64, sex="M").results[0].findings == expected.findings
    assert hilum.triage(bare, age=3).results[0].reason.code == "outside_population"


def test_vital_signs_in_a_file_can_only_raise_the_level(tmp_path):
    low, normal = ([HEALTHY | {"SpO2 (%)": spo2, "RR (/min)": "16"}] for spo2 in ("85", "99"))
    assert hilum.triage(saved(tmp_path / "a.csv", low), **NORMAL).level == "urgent"
    assert hilum.triage(saved(tmp_path / "a.csv", normal)).level == "not_assessed"


@pytest.mark.parametrize("others", [{"name": "Bob Jones"}, {"DOB": "1961-01-01"}])
def test_one_number_with_another_name_or_birth_date_is_another_patient(others, dicom_of, tmp_path):
    film = dicom_of("a", PatientID="p1", PatientName="MULLER^ANN", PatientBirthDate="19600101")
    same = PANEL | {"name": "Ann Müller", "DOB": "1960-01-01"}
    assert len(hilum.triage([film, saved(tmp_path / "a.csv", [same])]).results) == 2
    with pytest.raises(hilum.UsageError, match="different patients"):
        hilum.triage([film, saved(tmp_path / "a.csv", [same | others])])


def test_an_infants_age_counts_although_no_model_takes_the_file(tmp_path):
    outcome = hilum.triage(saved(tmp_path / "a.csv", [PANEL | {"age": "0.1"}]), temperature=38.5, **NORMAL)
    assert (outcome.results[0].status, outcome.level) == ("refused", "urgent")


@pytest.mark.parametrize(
    "cells", [{"SpO2": "85% RA"}, {"Confusion": "+"}, {"symptoms": "cough; chest pain since noon"}]
)
def test_a_sign_that_cannot_be_read_is_pointed_out(cells, tmp_path):
    outcome = hilum.triage(saved(tmp_path / "a.csv", [HEALTHY | cells]), symptoms="none", **NORMAL)
    assert any("may be a danger sign" in each for each in outcome.next_actions)


@pytest.mark.parametrize("cells", [{"SpO2": "<90"}, {"symptoms": "cough and confusion"}])
def test_a_sign_in_a_file_is_read_as_it_is_meant(cells, tmp_path):
    assert hilum.triage(saved(tmp_path / "a.csv", [HEALTHY | cells]), **NORMAL).level == "urgent"


def test_a_symptom_model_scores_the_symptoms_and_leaves_the_blood_to_its_own(tmp_path):
    outcome = hilum.triage(
        saved(tmp_path / "a.csv", [PANEL]), symptoms=["fever", "loss-of-smell"], models="symptoms-starter"
    )
    assert [each.model.name for each in outcome.results] == ["labs-starter", "symptoms-starter"]
