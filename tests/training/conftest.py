import pytest
from making import manifest, one_per_patient


@pytest.fixture(scope="session")
def small(films, tmp_path_factory):
    """A manifest of 80 children, for runs that must only get to the end."""
    rows = one_per_patient(films, "kermany", "normal", 40) + one_per_patient(films, "kermany", "pneumonia", 40)
    return manifest(tmp_path_factory.mktemp("small") / "m.csv", rows)
