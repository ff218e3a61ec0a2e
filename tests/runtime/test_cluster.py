"""`predict --ray`, on two nodes on loopback."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import cv2
import pytest

from support.pictures import CAT, COMMAND, photo
from support.records import mixed_folder, records
from support.servers import eventually, free_port

TWO_NODES = """
import time
from ray.cluster_utils import Cluster
node = {"num_cpus": 1, "object_store_memory": 80_000_000}
cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
cluster.add_node(**node, num_gpus=2)
print("ready at", cluster.address, flush=True)
time.sleep(600)
"""


@pytest.fixture(scope="module")
def cluster():
    """Two nodes on loopback, with a processor each. Gives the address and their session."""
    pytest.importorskip("ray")
    with tempfile.TemporaryDirectory(
        dir="/tmp", prefix="r"
    ) as home:  # its sockets need a short path
        # Without this file, a head node asks the clouds' metadata addresses where it is running.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        environment = os.environ | {
            "HOME": home,
            "CUDA_VISIBLE_DEVICES": "0,1",
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # so that every node's address is loopback
        }
        command = [sys.executable, "-c", TWO_NODES]
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True
        ) as nodes:
            try:
                ready = next((line for line in nodes.stdout if "ready at" in line), None)
                assert ready, [log.read_text() for log in Path(home).rglob("raylet.err")]
                address = ready.split()[-1]
                assert address.startswith("127.0.0.1:")
                yield address, nodes.pid, environment
            finally:
                for pid in processes(nodes.pid):
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)


def processes(session, title=b""):
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if os.getsid(int(folder.name)) == session and (
                folder / "cmdline"
            ).read_bytes().startswith(title):
                found.append(int(folder.name))
        except OSError:
            continue
    return found


def test_a_cluster_gives_the_same_records_though_a_worker_is_killed(srmgap, cluster):
    archive = mixed_folder()
    address, session, environment = cluster
    for number in range(40):
        cv2.imwrite(f"in/p{number:03}.jpg", photo(240, 320, number))
    srmgap("predict", archive, "--output", "local.jsonl", "--threads", 1)
    lines = Path("local.jsonl").read_bytes().splitlines(keepends=True)
    Path("ray.jsonl").write_bytes(b"".join(lines[:3]))  # a run that ended inside the TIFF
    command = [*COMMAND, "predict", archive, "--output", "ray.jsonl", "--ray", address]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as run:
        busy = []
        assert eventually(
            lambda: busy.extend(processes(session, b"ray::_Worker.judge")) or busy, 90
        )
        os.kill(busy[0], signal.SIGKILL)
        assert run.wait(180) == 1  # for the file that is no picture
    assert records("ray.jsonl") == records("local.jsonl")


def predict(cluster, *arguments, before="pass", address=None):
    """The command, with some Python run before it."""
    code = f"import sys, ray; {before}; from srmgap.commands.main import main; sys.exit(main())"
    command = [sys.executable, "-c", code, "predict", "--ray", address or cluster[0]]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*command, *map(str, arguments)], env=cluster[2], **pipes)


def test_sigterm_leaves_whole_records_and_says_that_it_stopped(cluster):
    os.mkdir("in")
    for number in range(3000):
        os.symlink(CAT, f"in/{number}.jpg")
    with predict(cluster, "in", "--output", "r.jsonl") as run:
        assert eventually(lambda: Path("r.jsonl").exists() and Path("r.jsonl").read_text(), 90)
        run.terminate()
        out, err = run.communicate(timeout=60)
    assert (run.returncode, err) == (143, "") and out.startswith("stopped before the end")
    assert records()[-1]["event"] == "stopped"


@pytest.mark.parametrize(
    ("arguments", "before", "message"),
    [
        (["--threads", 2, "--wait", 10], "pass", "no free worker for 10 s: one needs 2 CPU"),
        ([], "ray.__version__ = '2.0.0'", "Ray: 2.0.0"),
        ([], "import srmgap; srmgap.__version__ = '9'", "and this is srmgap 9"),
    ],
    ids=["no worker", "another Ray", "another srmgap"],
)
def test_a_cluster_that_cannot_do_the_job_is_one_message(cluster, arguments, before, message):
    with predict(cluster, CAT, *arguments, before=before) as run:
        out, err = run.communicate(timeout=120)
    assert (run.returncode, out) == (1, "") and message in err and err.count("\n") == 1


def test_a_cluster_that_is_not_there_is_one_message(cluster):
    with predict(cluster, CAT, "--wait", 1, address=f"127.0.0.1:{free_port()}") as run:
        err = run.communicate(timeout=60)[1]
    assert run.returncode == 1 and err.startswith("srmgap: cannot reach a Ray cluster")


def test_a_worker_sees_only_the_gpus_that_it_asked_for(cluster):
    """The cluster's GPUs are only numbers, and the detector says which it was shown."""
    opener = "lambda _: int('sees [' + __import__('os').environ['CUDA_VISIBLE_DEVICES'] + ']')"
    before = f"import srmgap.commands.arguments as a; a.tuned_detector = {opener}"
    for arguments, seen in (([], ["[]"]), (["--backend", "cuda"], ["[0]", "[1]"])):
        with predict(cluster, CAT, *arguments, before=before) as run:
            err = run.communicate(timeout=120)[1]
        assert any(f"sees {gpus}" in err for gpus in seen), err
