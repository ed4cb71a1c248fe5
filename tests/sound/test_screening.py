import base64
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recordings import CODECS, RATE_HZ, recorded, samples_of

import hilum
from hilum.readers import read

SECONDS = np.arange(4 * RATE_HZ) / RATE_HZ


def outcome(result):
    return result.reason.code if result.reason else result.kind


@pytest.mark.parametrize("suffix", CODECS)
def test_every_format_is_read_by_its_content(suffix, cough, tmp_path):
    path = recorded(tmp_path / f"a.{suffix}", samples_of(cough)).rename(tmp_path / "a.txt")
    original, copy = hilum.screen([cough, path])
    assert (outcome(copy), copy.measurements["duration_s"]) == ("cough", pytest.approx(2.13, abs=0.06))
    assert copy.findings["covid"].probability == pytest.approx(original.findings["covid"].probability, abs=0.05)


def test_phones_and_browsers_files(data):
    results = {Path(each.input).name: each for each in hilum.screen(data / "sound/originals")}
    assert {outcome(each) for name, each in results.items() if name.startswith(("cough", "made"))} == {"cough"}
    others = ("breath_deep.wav", "dog_vorbis.ogg", "chrome_mediarecorder_no_cough.webm", "silent_upload.wav")
    assert [outcome(results[name]) for name in others] == ["breath", "not_a_cough", "not_a_cough", "silence"]
    assert "Record again" in results["dog_vorbis.ogg"].reason.message
    assert results["cough_48k_mono.wav"].findings["covid"].call is None


def test_the_gate_on_the_development_clips(clips):
    """The shipped listener learnt from these, so this guards the code around it. Its card has unseen figures."""
    rows = [row for place, row in enumerate(clips) if place % (10 if row["kind"] == "cough" else 2) == 0]
    results = hilum.screen([row["path"] for row in rows], kind="cough")
    counts = Counter((row["kind"] == "cough", each.status) for row, each in zip(rows, results, strict=True))
    assert counts[True, "ok"] >= 19 * counts[True, "refused"]
    assert counts[False, "refused"] >= 19 * counts[False, "ok"]


def test_bad_recordings_are_refused_with_advice(cough, tmp_path):
    samples, noise = samples_of(cough), np.random.default_rng(0).normal(0, 0.1, len(SECONDS))
    for code, bad in (
        ("silence", samples / 3000),
        ("silence", np.full(RATE_HZ, 0.2)),
        ("clipped", np.clip(30 * samples, -1, 1)),
        ("clipped", np.clip(30 * samples, -1, 1) / 4),
        ("too_short", samples[: RATE_HZ // 10]),
        ("not_a_cough", noise),
        ("not_a_cough", 0.3 * np.sin(2 * np.pi * 440 * SECONDS)),
    ):
        (result,) = hilum.screen(recorded(tmp_path / "a.wav", bad))
        assert (outcome(result), "again" in result.reason.message) == (code, True)


def test_coughs_are_found_in_a_long_recording_of_talk(cough, clips, tmp_path):
    talk = samples_of(Path(next(row["path"] for row in clips if row["kind"] == "speech")))
    talk = np.resize(talk / np.abs(talk).max() / 3, 14 * RATE_HZ)
    assert outcome(hilum.screen(recorded(tmp_path / "a.wav", np.tile(talk, 2)))[0]) == "not_a_cough"
    (result,) = hilum.iter_screen(recorded(tmp_path / "a.wav", np.concatenate([talk, samples_of(cough), talk])))
    bouts = result.explanation.coughs_s()
    assert 13.8 <= bouts[0][0] < bouts[-1][1] <= 16.4


def test_breathing_has_no_finding_and_can_be_heard_in_the_report(data, tmp_path):
    path = data / "sound/originals/breath_deep.wav"
    (result,) = hilum.screen(path, report=tmp_path / "a.html", masks=tmp_path / "masks")
    assert (result.kind, result.status, result.findings, result.mask) == ("breath", "ok", {}, None)
    sound = re.search(r"data:audio/webm;base64,([^\"]+)", (tmp_path / "a.html").read_text())[1]
    kept, original = read(base64.b64decode(sound)).at(RATE_HZ), samples_of(path)
    assert np.corrcoef(kept[: 2 * RATE_HZ], original[: 2 * RATE_HZ])[0, 1] > 0.7
    assert outcome(hilum.screen(path, kind="cough")[0]) == "not_a_cough"


@pytest.mark.parametrize("kind", ["xray", "ct", "labs"])
def test_a_recording_is_no_other_kind(kind, cough, film):
    assert hilum.screen(cough, kind=kind)[0].status == hilum.screen(film, kind="cough")[0].status == "refused"


def test_a_recording_past_the_limit_is_refused(tmp_path):
    assert outcome(hilum.screen(recorded(tmp_path / "a.flac", np.zeros(620 * 8000), 8000))[0]) == "too_large"


@settings(max_examples=30)
@given(st.sampled_from(["made_cough_opus.webm", "made_cough_aac_44k_stereo.m4a", "cough_44k_mono.wav"]), st.data())
def test_a_damaged_recording_never_raises(data, tmp_path, name, draws):
    content = bytearray((data / "sound/originals" / name).read_bytes())
    content[draws.draw(st.integers(0, 400))] = draws.draw(st.integers(0, 255))
    (tmp_path / "a").write_bytes(content[: draws.draw(st.sampled_from([20, 500, 5000, len(content)]))])
    (result,) = hilum.screen(tmp_path / "a")
    assert result.reason or result.kind in ("cough", "breath")
