"""The replay check: what is a loop, and what only comes round again."""

import math
import tracemalloc

import numpy as np
import pytest
from PIL import Image, ImageDraw

from srmgap.checks.replay.check import ReplayCheck
from support import footage
from support.footage import FPS, encoded, hits, scene, with_clock, with_noise, with_walkers

SCENE = scene()


def busy(number):
    return with_noise(with_walkers(SCENE, number / FPS), number)


def looped(first, period, length):
    return [n if n < first else first + (n - first) % period for n in range(length)]


@pytest.mark.parametrize("first, period", [(0, 10), (15, 33)])
def test_a_loop_is_found_under_a_running_clock_and_names_the_earlier_time(first, period):
    numbers = looped(first, period, first + period + 40)
    frames = [with_clock(busy(n), at / FPS, (6, 90)) for at, n in enumerate(numbers)]
    found, start = hits(ReplayCheck, encoded(frames)), (first + period) / FPS
    assert start < min(found) < start + 2.5 and max(found) == (len(frames) - 1) / FPS
    for seconds, finding in found.items():
        rounds = (seconds - finding.earlier) * FPS / period
        assert rounds >= 0.95 and rounds == pytest.approx(round(rounds), abs=0.06)


def test_a_loop_is_found_though_frames_are_dropped():
    numbers = np.array(looped(0, 75, 240))
    judged = np.flatnonzero(np.random.default_rng(0).random(len(numbers)) < 0.6)
    frames = [with_walkers(SCENE, n / 30) for n in numbers[judged]]
    assert 2.5 < min(hits(ReplayCheck, frames, judged / 30)) < 7


def test_a_loop_of_an_empty_scene_is_found_by_its_noise():
    frames = [with_noise(SCENE, n, 5) for n in looped(0, 23, 70)]
    assert 2.3 < min(hits(ReplayCheck, encoded(frames, 600_000))) < 6


def test_it_ends_when_the_live_picture_is_back():
    found = hits(ReplayCheck, [busy(n) for n in [*looped(0, 20, 60), *range(300, 340)]])
    assert 5.5 < max(found) < 7.5


def test_a_replay_with_no_cut_is_found_if_it_is_from_long_ago():
    visit = [
        np.where(np.arange(320) < 8 * min(n, 60 - n), with_walkers(SCENE, n / FPS), SCENE)
        for n in range(61)
    ]
    found = hits(ReplayCheck, [*[SCENE] * 10, *visit, *[SCENE] * 239, *visit])
    assert 31 < min(found) < 37
    assert found[min(found)].earlier == pytest.approx(min(found) - 30, abs=0.1)


def test_a_loop_of_ten_minutes_is_found_in_bounded_memory():
    small, check, fps = scene(size=(128, 80)), footage.new(ReplayCheck), 3
    for number in range(700 * fps):
        assert (
            check.follow(footage.moment(with_walkers(small, number / fps), number / fps)).evidence
            < 0
        )
    assert check._history.times[0] > 25
    tracemalloc.start()
    for seconds in np.arange(700, 710, 1 / fps):
        found = check.follow(footage.moment(with_walkers(small, seconds - 600), seconds))
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found.evidence > 0 and found.earlier == pytest.approx(seconds - 600, abs=0.2)
    assert kept < 50_000


def fan(seconds, picture=SCENE):
    image = Image.fromarray(picture.copy())
    for blade in (0, 120, 240):
        angle = blade + seconds * 80
        ImageDraw.Draw(image).pieslice((40, 40, 150, 150), angle, angle + 50, 20)
    return np.array(image)


def lamp(seconds, picture=SCENE):
    picture = picture.copy()
    if seconds % 3 < 1:
        picture[60:110, 220:270] = 255
    return picture


def conveyor(seconds):
    picture = SCENE.copy()
    picture[60:140] = np.roll(scene("genuine-cat.jpg")[60:140], round(seconds * 160), 1)
    return picture


def big_clock(seconds):
    return footage.with_text(fan(seconds), str(int(seconds) % 3), (230, 70), 40, backing=0)[0]


def flicker(seconds):
    bands = 1.2 * np.sign(np.sin(np.arange(192)[:, None] / 9 + seconds * 2 * math.pi))
    return (SCENE + bands + 0.5).clip(0, 255).astype(np.uint8)


MACHINES = {
    "still": lambda seconds: SCENE,
    "fan": fan,
    "lamp": lamp,
    "fan and lamp": lambda seconds: lamp(seconds, fan(seconds)),
    "fan and digits": big_clock,
    "conveyor": conveyor,
    "flicker": flicker,
}


@pytest.mark.parametrize("noise", [0, 3])
@pytest.mark.parametrize("machine", MACHINES)
def test_what_comes_round_by_itself_is_no_loop(machine, noise):
    frames = [with_noise(MACHINES[machine](n / FPS), n, noise) for n in range(90)]
    assert not hits(ReplayCheck, encoded(frames))


def test_a_machine_is_no_loop_however_long_it_runs():
    cycle = [lamp(n / FPS, fan(n / FPS)) for n in range(30)]
    assert not hits(ReplayCheck, [with_noise(cycle[n % 30], n, 1) for n in range(700)])


def test_the_command_raises_an_alarm_that_says_why(srmgap):
    clip = footage.save([busy(n) for n in looped(0, 20, 55)], "looped.mkv")
    records = srmgap("predict", clip, "--json", "--no-copy-move").records
    [start] = [record for record in records if record.get("event") == "alarm_start"]
    assert start["cause"] == "tampered"
    last = [record for record in records if "verdict" in record][-1]
    assert last["tampered"] and "repeats" in last["reasons"]["replay"]
    assert (last["time"] - last["earlier"]["replay"]) % 2 == pytest.approx(0, abs=0.06)
