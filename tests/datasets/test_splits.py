from hypothesis import given
from hypothesis import strategies as st

from hilum.datasets.manifest import Case
from hilum.datasets.splits import fold_of, held_out, other_folds, without_site

CASES = st.lists(
    st.builds(Case, st.none(), st.just("x"), st.integers(0, 60).map(str), site=st.sampled_from("AB")), max_size=150
)


@given(CASES)
def test_no_patient_is_in_two_parts(cases):
    for split in (held_out(cases), *other_folds(cases), without_site(cases, "A")):
        parts = [{cases[index].patient for index in part} for part in (split.train, split.validation, split.test)]
        assert sum(map(len, parts)) == len(set.union(*parts))


@given(CASES)
def test_cross_validation_tests_each_case_once(cases):
    tested = [index for split in (held_out(cases), *other_folds(cases)) for index in split.test]
    assert sorted(tested) == list(range(len(cases)))


@given(CASES)
def test_a_left_out_site_is_not_trained_on(cases):
    split = without_site(cases, "A")
    assert all(cases[index].site == "B" for index in split.train + split.validation)
    assert list(split.test) == [index for index, case in enumerate(cases) if case.site == "A"]


def test_folds_follow_the_sha256_of_the_patient():
    assert fold_of("abc") == 0xBA7816BF8F01CFEA % 5  # the digest of FIPS 180's first example
