"""The NEON kernels, cross-built and run under qemu by a few lines of C."""

import subprocess
from array import array
from pathlib import Path

import numpy as np

from srmgap.backends.cpu import layout
from srmgap.backends.cpu.backend import pack
from srmgap.backends.cpu.plan import plan
from srmgap.model.scoring import probabilities
from srmgap_export.cpu.build import build_library, targets_of
from support.pictures import photo, program

# Reads a memory image that starts with a job whose addresses are offsets, and writes it back.
RUNNER = """
#include <stdio.h>
extern void srmgap_neon(long *job, float *scratch, long is_caller);
static long image[1 << 20];
static float scratch[SCRATCH];
int main(void) {
    size_t size = fread(image, 1, sizeof image, stdin);
    int addresses[] = {ADDRESSES};
    for (int i = 0; i < 5; i++) image[addresses[i]] += (long)image;
    srmgap_neon(image, scratch, 1);
    return fwrite(image, 1, size, stdout) != size;
}
"""


def test_neon_gives_the_same_answer(model, detector, tmp_path):
    compiler, qemu = program("aarch64-linux-gnu-gcc"), program("qemu-aarch64-static")
    build_library(tmp_path / "kernels.so", targets_of("aarch64"))
    Path("runner.c").write_text(RUNNER)
    pointers = ("frame", "weights", "maps", "tasks", "latest")
    addresses = [layout.Job._fields.index(name) for name in pointers]
    defines = [f"-DSCRATCH={layout.SCRATCH_FLOATS}", f"-DADDRESSES={str(addresses)[1:-1]}"]
    subprocess.run([compiler, *defines, "runner.c", tmp_path / "kernels.so"], check=True)

    frame, work = photo(75, 277), plan(5, 18, 1)
    parts = [
        work.tasks.tobytes(),
        pack(model.weights).tobytes(),
        bytes(4 * work.floats),
        frame.tobytes(),
    ]
    tasks, weights, maps, pixels = np.cumsum([4096, *map(len, parts[:-1])])
    job = layout.Job(
        pixels, frame.strides[0], 75, 277, weights, maps, tasks, len(work.tasks), 1, 4088
    )
    image = array("q", job).tobytes().ljust(4096, b"\0") + b"".join(parts)
    after = subprocess.check_output([qemu, "-L", "/usr/aarch64-linux-gnu", "a.out"], input=image)
    logits = np.frombuffer(after, np.float32, 5 * 18, maps + 4 * work.logits_offset).reshape(5, 18)
    np.testing.assert_allclose(probabilities(logits), detector.predict(frame).heatmap, atol=1e-4)
