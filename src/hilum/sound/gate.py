"""Whether a recording is a usable cough or breath, and where its coughs are."""

from dataclasses import dataclass

import numpy as np

from hilum.bundles.runtime import Floats, Graph
from hilum.errors import OtherKind, Refusal
from hilum.readers import Content, Recording
from hilum.sound.listening import RATE_HZ, STEP_S, STEP_SAMPLES, Heard, Sound, listen, step_levels_db

MIN_SECONDS = 0.4
MIN_LEVEL_DB = -55
MAX_CLIPPED_SHARE = 0.08
_LOUD_DB = 20
# Lossy codecs ripple a peak that was flattened at full scale. Below it, a pure tone would come as near to its own.
_NEAR_FULL_SCALE, _NEAR_OWN_PEAK = 0.95, 0.995
# One bout must hold the first probability for two steps. Then any other is counted that reaches the second.
_SURE, _LIKELY = 0.97, 0.8
_MIN_BREATH_S, _MIN_BREATH_SHARE = 0.8, 0.25
# Breathing pauses, and a fan does not.
_MAX_BREATH_FILL = 0.9

RETAKE = {
    Sound.COUGH: "Record again in a quiet room: three coughs, with the phone 20 cm from the mouth.",
    Sound.BREATH: "Record again in a quiet room: five deep breaths through the mouth, with the phone 10 cm away.",
}


@dataclass(frozen=True, eq=False)
class Take:
    """A recording that passed."""

    recording: Recording
    heard: Heard
    coughs: tuple[slice, ...]
    """The steps of each bout."""


def as_recording(content: Content) -> Recording:
    if not isinstance(content, Recording):
        raise Refusal("wrong_modality", f"This is {content.description}, not a recording.", "Send a sound file.")
    return content


def admit(listener: Graph, content: Content, wanted: Sound) -> Take:
    """Raises `Refusal` with advice for the retake."""
    recording, retake = as_recording(content), RETAKE[wanted]
    if recording.seconds < MIN_SECONDS:
        raise Refusal("too_short", f"The recording is shorter than {MIN_SECONDS} seconds.", retake)
    if step_levels_db(recording.samples - recording.samples.mean()).max() < MIN_LEVEL_DB:
        raise Refusal("silence", "The recording is silent, or far too quiet.", f"Check the microphone. {retake}")
    if clipped_share(recording) > MAX_CLIPPED_SHARE:
        raise Refusal(
            "clipped",
            "The recording is so loud that it is distorted.",
            "Hold the phone further away, and record again.",
        )
    heard = listen(listener, recording.at(RATE_HZ))
    sound, coughs = classify(heard.sounds)
    if sound == wanted:
        return Take(recording, heard, coughs)
    code = f"not_a_{wanted.name.lower()}"
    if sound in RETAKE:
        raise OtherKind(code, f"This sounds like {'breathing' if sound == Sound.BREATH else 'coughing'}.", retake)
    cause = "This sounds like a voice" if sound == Sound.VOICE else "This may be some other sound"
    raise Refusal(code, f"{cause}: no clear {wanted.name.lower()} was heard.", retake)


def classify(sounds: Floats) -> tuple[Sound, tuple[slice, ...]]:
    """What a whole recording is, and its bouts of coughing."""
    seconds, cough = sounds.sum(axis=0) * STEP_S, sounds[:, Sound.COUGH]
    total = seconds.sum() - seconds[Sound.QUIET]
    edges = np.flatnonzero(np.diff(cough > 0.5, prepend=False, append=False)).reshape(-1, 2).tolist()
    held = [np.minimum(cough[start : end - 1], cough[start + 1 : end]).max(initial=0) for start, end in edges]
    # A hard breath can sound like a cough.
    if max(held, default=0) >= _SURE and seconds[Sound.COUGH] > seconds[Sound.BREATH]:
        return Sound.COUGH, tuple(slice(start, end) for start, end in edges if cough[start:end].max() >= _LIKELY)
    least_s = max(_MIN_BREATH_S, _MIN_BREATH_SHARE * total, seconds[Sound.VOICE], seconds[Sound.COUGH])
    if least_s <= seconds[Sound.BREATH] <= _MAX_BREATH_FILL * seconds.sum():
        return Sound.BREATH, ()
    return Sound.VOICE if seconds[Sound.VOICE] > seconds[Sound.OTHER] else Sound.OTHER, ()


def clipped_share(recording: Recording) -> float:
    """The share of the loud steps' samples that lie at the recording's ceiling."""
    levels_db, size = step_levels_db(recording.samples), np.abs(recording.samples)
    loud = np.repeat(levels_db > levels_db.max() - _LOUD_DB, STEP_SAMPLES)[: len(size)]
    return float(np.mean(size[loud] >= min(_NEAR_FULL_SCALE, _NEAR_OWN_PEAK * size.max())))
