import pytest

from hilum.analytes import analytes
from hilum.analytes.names import identify
from hilum.analytes.units import conversion


def test_every_loinc_code_has_its_check_digit_and_names_one_analyte():
    for each in analytes().values():
        for code in each.loinc:
            digits = [int(digit) for digit in reversed(code.replace("-", ""))]
            assert sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(digits)) % 10 == 0, code
            assert identify(code).candidates == (each,)


def test_ranges_nest_and_every_listed_unit_converts():
    for each in analytes().values():
        assert all(conversion(each, unit) for unit in (each.unit, *each.also) if unit), each.name
        if each.unit and not each.stands_for and each.name != "age":
            low, high = each.plausible
            assert low <= each.reference[0] < each.reference[1] <= high, each.name
            assert low <= each.usual[0] < each.usual[1] <= high, each.name


@pytest.mark.parametrize(
    ("name", "value", "unit", "expected"),
    [
        *(
            ("wbc", 7.5, unit, 7.5)
            for unit in ("G/L", "10*3/uL", "x10⁹/L", "K/µL", "giga.l-1", "10*3/mm3", "/nL", "10E9/L")
        ),
        ("wbc", 7500, "{cells}/uL", 7.5),
        ("rbc", 4.5, "T/L", 4.5),
        ("rbc", 4.5, "10^6/µL", 4.5),
        ("haemoglobin", 134, "g/L", 13.4),
        ("haemoglobin", 8.0, "mmol/L", 12.89),
        ("haematocrit", 0.41, "L/L", 41),
        ("crp", 8.5, "MG/DL", 85),
        ("creatinine", 88.4, "μmol/L", 1),
        ("glucose", 5.55, "mmol/L", 100),
        ("calcium", 10, "mg/dL", 2.5),
        ("potassium", 4, "mEq/L", 4),
        ("urea_nitrogen", 14, "mg/dL", 30),
        ("urea_nitrogen", 5, "mmol/L", 30),
        ("ldh", 5, "ukat/L", 300),
        ("ldh", 300, "[IU]/L", 300),
        ("bilirubin", 1, "mg/dL", 17.1),
        ("temperature", 98.6, "[degF]", 37),
    ],
)
def test_units_convert(name, value, unit, expected):
    how = conversion(analytes()[name], unit)
    assert value * how.factor + how.offset == pytest.approx(expected, rel=0.003)


@pytest.mark.parametrize(
    ("name", "unit"), [("wbc", "g/L"), ("haemoglobin", "G/L"), ("lymphocytes", "%"), ("lymphocytes_percent", "10^9/L")]
)
def test_counts_masses_and_shares_are_never_taken_for_one_another(name, unit):
    assert conversion(analytes()[name], unit) is None


@pytest.mark.parametrize(
    ("heading", "names", "unit"),
    [
        ("LYMPH%", ["lymphocytes_percent"], "%"),
        ("Lymph#", ["lymphocytes"], ""),
        ("Lymphocytes", ["lymphocytes", "lymphocytes_percent"], ""),
        ("Absolute lymphocyte count, 10^9/L", ["lymphocytes"], "10^9/L"),
        ("White blood cells (WBC) [10^3/uL]", ["wbc"], "10^3/uL"),
        ("C-reactive protein (CRP)", ["crp"], ""),
        ("crp_mg_l", ["crp"], "mg/l"),
        ("PCR (mg/L)", ["crp"], "mg/L"),
        ("PCR", [], ""),
        ("Urine glucose", [], ""),
    ],
)
def test_headings(heading, names, unit):
    test = identify(heading)
    assert ([each.name for each in test.candidates], test.unit) == (names, unit)
