"""The order of the CPU's tasks. A race seldom shows in a run, so the plan itself is checked."""

from hypothesis import given, settings
from hypothesis import strategies as st

from srmgap_export.cpu.plan import REACH, STAGES, Map, Task, cut_stages, order_tasks


def planned(width, height, threads):
    maps = (Map * STAGES)()
    tasks = (Task * cut_stages(width, height, threads, maps))()
    return maps, tasks, order_tasks(threads, maps, tasks)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.integers(32, 700), st.integers(32, 2000), st.integers(1, 8))
def test_a_task_waits_for_the_rows_that_it_reads_and_for_those_that_it_overwrites(
    width, height, threads
):
    maps, tasks, _ = planned(width, height, threads)
    for stage, map in enumerate(maps):
        areas = ((t.bottom - t.top) * (t.right - t.left) for t in tasks if t.stage == stage)
        assert sum(areas) == map.width * map.height
    numbered = list(enumerate(tasks))
    for reading, reader in ((number, task) for number, task in numbered if task.stage):
        first, last = max(reader.top - REACH, 0), reader.bottom + REACH
        assert reader.needed <= reading
        for writing, writer in numbered:
            if writer.stage == reader.stage - 1:
                if writer.top // 2 < last and writer.bottom // 2 > first:
                    assert writing < reader.needed
                if writer.bottom // 2 - maps[reader.stage].kept_rows > first:
                    assert reading < writer.needed


def test_the_maps_of_a_tall_frame_take_no_more_than_those_of_1080p():
    floats = [planned(1920, height, 2)[2] for height in (1080, 20_000)]
    assert 4 * floats[0] < 18e6 and floats[1] < 1.2 * floats[0]
