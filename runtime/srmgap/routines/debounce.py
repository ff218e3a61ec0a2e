"""When frames that are tampered start an alarm, and when clean ones end it."""

import ctypes

from srmgap.routines.compiled import Bytes, record

HITS, WINDOW, CLEAR = 5, 8, 15  # the defaults


@record
class Debounce(ctypes.Structure):
    hits: int  # it starts when this many of the last `window` frames are hits
    window: int
    clear: int  # it ends after this many clean frames in a row
    frames: int  # since it last ended
    recent_hits: int
    clean_run: int
    is_on: bool


def is_sound(state: Debounce) -> bool:
    return state.hits >= 1 and state.window >= state.hits and state.clear >= 1


def debounce(state: Debounce, recent: Bytes, is_hit: bool, is_clean: bool) -> bool:
    """Take the next frame, and say whether the alarm is on. `recent` is room for a window."""
    place = state.frames % state.window
    state.recent_hits += is_hit - (recent[place] if state.frames >= state.window else 0)
    recent[place] = is_hit
    state.frames += 1
    state.clean_run = state.clean_run + 1 if is_clean else 0
    if not state.is_on:
        state.is_on = state.recent_hits >= state.hits
    elif state.clean_run >= state.clear:
        state.is_on = False
        state.frames = state.recent_hits = 0
    return state.is_on
