import json
import os
import shutil

import pytest
from making import WITHOUT_TORCH, lines, run

import hilum


def test_json_has_a_line_for_each_input_and_matches_python(film, tmp_path):
    (tmp_path / "empty").touch()
    done = run("screen", film, tmp_path / "empty", "--json", before=WITHOUT_TORCH)
    scored, refused = lines(done)
    assert done.returncode == 1
    assert scored == hilum.screen(film)[0].to_json()
    assert (scored["kind"], scored["status"], scored["model"]["name"]) == ("xray", "ok", "xray-starter")
    assert {"probability", "call", "grade"} <= scored["findings"]["pneumonia"].keys()
    assert (refused["kind"], refused["status"], refused["reason"]["code"]) == (None, "refused", "empty_file")
    assert "findings" not in refused


def test_the_table_shows_any_name_as_text(film, tmp_path):
    shutil.copy(film, tmp_path / os.fsdecode(b"[red]\x1b[2J\xff"))
    done = run("screen", tmp_path, "--masks", tmp_path / "masks", "--report", tmp_path / "report.html")
    assert (done.returncode, done.stderr) == (0, "")
    assert r"[red]\x1b[2J\udcff" in done.stdout
    assert "research score" in done.stdout
    assert done.stdout.count("not a certified medical device") == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ("screen",),
        ("screen", "."),
        ("screen", "a", "--kind", "mri"),
        ("screen", "a", "--model", "nothing"),
        ("evaluate", "xray-starter", "missing.csv"),
        ("train", "xray", "missing.csv", "--out", "out"),
        ("models", "nothing"),
        ("models", "prevalence", "xray-starter", "pneumonia", "5"),
    ],
    ids=" ".join,
)
def test_wrong_usage_exits_2_with_a_message(arguments, tmp_path):
    done = run(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, "Traceback" in done.stderr) == (2, "", False)
    assert done.stderr


def test_help_imports_nothing_heavy():
    check = "import atexit, sys; atexit.register(lambda: print({'numpy', 'pydantic', 'PIL'} & set(sys.modules)))"
    assert run("--help", before=check).stdout.endswith("set()\n")


def test_models_lists_the_starter_and_prints_its_card():
    assert "xray-starter" in run("models").stdout
    card = run("models", "xray-starter").stdout
    assert all(each in card for each in ("confounded", "without lungs", "left out of training", "other abnormal"))
    assert json.loads(run("models", "show", "xray-starter", "--json").stdout)["kind"] == "xray"
    assert "head-only" in run("models", "recipes").stdout
