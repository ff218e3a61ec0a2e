"""The library's C: the shell in `shell/`, and the routines, translated."""

import shutil
from pathlib import Path

from srmgap import geometry, limits
from srmgap.backends.cpu import layout
from srmgap.routines import blindness, cells, debounce, scoring, seams
from srmgap_export.cpu import network, plan
from srmgap_export.cpu.translation import Translation, literal

SHELL = Path(__file__).with_name("shell")
# Those that the shell or Python calls.
ROUTINES = (
    geometry.cells, plan.cut_stages, plan.order_tasks, plan.clear_margins,
    cells.leave_out, cells.find_area, cells.to_pixels,
    scoring.evidence, scoring.sigmoid, scoring.logit, scoring.disagreement,
    seams.begin_tracing, seams.next_region,
    blindness.place_sample, blindness.to_full_range, blindness.drop_ignored, blindness.blindness,
    debounce.is_sound, debounce.debounce,
)  # fmt: skip
_CONSTANTS = {
    limits: "MIN_SIDE MAX_PIXELS",
    layout: "WEIGHT_FLOATS RULE_NUMBERS",
    plan: "STAGES",
    network: "SCRATCH_FLOATS",
    scoring: "FP32_TOLERANCE",
    blindness: "SEEING BLANK SATURATED BLURRED FEW_ROWS MANY_ROWS COLUMNS",
    debounce: "HITS WINDOW CLEAR",
}


def write_sources(folder: Path) -> list[Path]:
    """All the C that holds no model. Gives the files of the network and the routines."""
    shutil.copytree(SHELL, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    translation = Translation(ROUTINES, records=(layout.Image, plan.Job))
    constants = "".join(
        f"#define {name} {literal(getattr(module, name))}\n"
        for module, names in _CONSTANTS.items()
        for name in names.split()
    )
    (folder / "routines.h").write_text(constants + translation.header())
    (folder / "routines.c").write_text('#include "routines.h"\n' + translation.source())
    return [folder / "network.c", folder / "routines.c"]
