import pytest
from hypothesis import given
from hypothesis import strategies as st

import hilum
from hilum.cli.triage import _SYMPTOMS
from hilum.results import Call, Finding, Grade, Reason, Result
from hilum.triaging.bedside import Bedside, vocabulary
from hilum.triaging.decision import decide
from hilum.triaging.rules import BUILT_IN, load_rules

RULES = load_rules(BUILT_IN)
RANK = {"not_assessed": 0, "routine": 0, "priority": 1, "urgent": 2}


def result(kind, call, share=0):
    finding = Finding(0.9, call and Call(call), Grade.EXTERNAL if call else Grade.CONFOUNDED, 0.5)
    return Result("a", kind, {"pneumonia": finding}, {"lesion_percent": share, "opacity_percent": share})


def maybe(strategy):
    return st.none() | strategy


def results_of(*kinds):
    return st.builds(result, st.sampled_from(kinds), maybe(st.sampled_from(Call)), st.integers(0, 100))


REFUSED = st.builds(
    Result, st.just("b"), maybe(st.sampled_from(["xray", "cough"])), reason=st.just(Reason("x", "Bad."))
)
RESULTS = st.lists(results_of("xray", "ct", "labs", "cough", "breath") | REFUSED, max_size=4)
NUMBERS = st.fixed_dictionaries(
    {
        "age": maybe(st.floats(0, 2) | st.floats(0, 100)),
        "spo2": maybe(st.floats(85, 100)),
        "respiratory_rate": maybe(st.floats(5, 65)),
        "temperature": maybe(st.floats(34, 41)),
    }
)
SYMPTOMS = st.lists(st.sampled_from(vocabulary()), max_size=1)


def level(numbers, results=(), symptoms=(), on_oxygen=False, rules=RULES):
    return decide(rules, Bedside.of(numbers, None, symptoms, on_oxygen), results).level


@given(NUMBERS, RESULTS, SYMPTOMS, st.booleans())
def test_an_spo2_of_88_is_urgent_whatever_the_models_say(numbers, results, symptoms, on_oxygen):
    assert level(numbers | {"spo2": 88}, results, symptoms, on_oxygen) == "urgent"


@given(NUMBERS, RESULTS, SYMPTOMS, results_of("cough", "breath") | REFUSED)
def test_a_sound_or_a_refusal_never_lowers_the_level_or_yields_routine(numbers, results, symptoms, added):
    before, after = level(numbers, results, symptoms), level(numbers, [*results, added], symptoms)
    assert after == before or (after == "priority" and RANK[before] == 0)


@given(st.lists(REFUSED | results_of("xray", "cough").filter(lambda each: not each.findings["pneumonia"].call)))
def test_with_no_usable_input_nothing_is_assessed(results):
    outcome = decide(RULES, Bedside(), results)
    assert outcome.level == "not_assessed"
    assert {"Measure SpO2.", "Count the breaths in one minute."} <= set(outcome.next_actions)


@given(NUMBERS, RESULTS)
def test_routine_needs_both_vital_signs_and_both_always_give_a_level(numbers, results):
    measured = None not in (numbers["spo2"], numbers["respiratory_rate"])
    assert level(numbers, results) != ("not_assessed" if measured else "routine")


@pytest.mark.parametrize(
    ("age", "spo2", "rate", "expected"),
    [
        (40, 98, 16, "routine"),
        (None, 95, 20, "routine"),
        (40, 94, 16, "priority"),
        (40, 90, 30, "priority"),
        (40, 89.9, 16, "urgent"),
        (None, 98, 31, "urgent"),
        (40, 98, 8, "urgent"),
        (0.1, 98, 59, "routine"),
        (0.1, 98, 60, "urgent"),
        (0.5, 98, 49, "routine"),
        (2 / 12, 98, 50, "urgent"),
        (3, 98, 39, "routine"),
        (1, 98, 40, "urgent"),
        (0.5, 98, 16, "urgent"),
    ],
)
def test_the_limits_for_each_age(age, spo2, rate, expected):
    assert hilum.triage(age=age, spo2=spo2, respiratory_rate=rate).level == expected


def test_results_count_by_their_calls():
    normal = {"spo2": 98, "respiratory_rate": 16}
    cases = [
        ("ct", "positive", 60),
        ("xray", "positive", 60),
        ("ct", "positive", 20),
        ("labs", "positive"),
        ("ct", None, 60),
    ]
    assert [level(normal, [result(*each)]) for each in cases] == ["urgent", "urgent", "priority", "priority", "routine"]
    assert (level(normal, on_oxygen=True), level(normal, symptoms=["Chest pain"])) == ("priority", "urgent")
    outcome = decide(
        RULES, Bedside(normal), [result("xray", "uncertain"), Result("b.jpg", None, reason=Reason("x", "Resend."))]
    )
    said = " ".join(outcome.reasons + outcome.next_actions)
    assert all(
        part in said for part in ("uncertain", "b.jpg was refused", "Resend.", "Other diseases were not looked for")
    )


@pytest.mark.parametrize(
    "given",
    [
        {"spo2": 0.95},
        {"spo2": 101},
        {"spo2": float("nan")},
        {"temperature": 98.6},
        {"age": -1},
        {"symptoms": "cuogh"},
        {"sex": "1"},
    ],
)
def test_what_cannot_be_meant_is_an_error(given):
    with pytest.raises(hilum.UsageError):
        hilum.triage(**given)


def test_the_help_lists_the_whole_vocabulary():
    assert all(word in _SYMPTOMS for word in vocabulary())


def test_a_sites_table_takes_the_place_of_the_built_in_one(home):
    home.mkdir(exist_ok=True)
    (home / "triage.toml").write_text(BUILT_IN.read_text().replace('"spo2 < 90"', '"spo2 < 93"'))
    assert (hilum.triage(spo2=92).level, hilum.triage(spo2=92, rules=BUILT_IN).level) == ("urgent", "priority")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"spo2 < 90"', '"spo2 < 85"', "danger sign"),
        (" convulsions ", " ", "danger sign"),
        ('"spo2 < 90"', '"spo2 < 90", "spo2 > 49"', "danger sign"),
        ('"spo2 >= 95", "respiratory_rate >= 12"', '"kind is cough", "call is negative"', "routine rule"),
        ('"oxygen is given"', '"scored lacks cough"', "lacks"),
        ('"temperature > 39"', '"temprature > 39"', "temprature"),
    ],
)
def test_a_table_that_breaks_a_safety_rule_is_refused(old, new, message, tmp_path):
    (tmp_path / "a.toml").write_text(BUILT_IN.read_text().replace(old, new))
    with pytest.raises(hilum.UsageError, match=message):
        hilum.triage(spo2=99, rules=tmp_path / "a.toml")


def test_no_table_lets_a_sound_make_a_patient_urgent(tmp_path):
    (tmp_path / "a.toml").write_text(
        BUILT_IN.read_text().replace('"kind is ct", "call is positive"', '"call is positive"')
    )
    assert level({}, [result("cough", "positive", 90)], rules=load_rules(tmp_path / "a.toml")) == "priority"
