"""With miniaudio's own stand-in for a sound card, which keeps time and records silence."""

import time
from array import array

import miniaudio
import numpy as np
import pytest

from rushlight.errors import RushlightError
from rushlight.media.clips import load_clip
from rushlight.media.devices import Player, Recorder, why_no_microphone
from tests.support.media_files import melody

STAND_IN = [miniaudio.Backend.NULL]
ABSENT = [miniaudio.Backend.WEBAUDIO]


def wait_while(condition):
    deadline = time.monotonic() + 30
    while condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_without_devices_the_reason_is_given():
    assert "No microphone" in why_no_microphone(ABSENT)
    assert not why_no_microphone(STAND_IN)
    with pytest.raises(RushlightError, match="No microphone"):
        Recorder(backends=ABSENT)
    with pytest.raises(RushlightError, match="No loudspeaker"):
        Player(melody(), ABSENT)


def test_a_recording_stops_at_its_limit_and_silence_is_refused():
    recorder = Recorder(0.1, STAND_IN)
    wait_while(lambda: recorder.recording)
    assert (recorder.seconds, recorder.level) == (0.1, 0)
    with pytest.raises(RushlightError, match="muted"):
        recorder.finish()


def test_a_recording_holds_what_the_microphone_gave(monkeypatch):
    def speak(device, listener):
        listener.send(array("h", (melody(1, 48_000) * 32767).astype("i2").tobytes()))

    monkeypatch.setattr(miniaudio.CaptureDevice, "start", speak)
    recorder = Recorder(backends=STAND_IN)
    assert recorder.level == pytest.approx(1 + 20 * np.log10(melody().max()) / 60, abs=0.01)
    np.testing.assert_allclose(load_clip(recorder.finish()), melody(), atol=1e-3)


def test_a_clip_plays_to_its_end():
    player = Player(melody(0.1), STAND_IN)
    wait_while(lambda: player.playing)
    player.close()
    assert player.seconds == 0.1
