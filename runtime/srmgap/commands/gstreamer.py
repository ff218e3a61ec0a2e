"""`srmgap gstreamer`."""

import argparse
import os
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

from srmgap.commands.terminal import complain, say
from srmgap.system.files import write_atomically

_LOADER = '''"""Written by `srmgap gstreamer`. Delete it to remove the srmgap element."""

import sys

if sys.version_info[:2] != {version}:
    raise ImportError("srmgap is installed for another Python than the one in GStreamer")
sys.path[:0] = {paths!r}

from srmgap.gstreamer_element import Element

__gstelementfactory__ = ("srmgap", 0, Element)
'''


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--folder", type=Path, help="a folder on GST_PLUGIN_PATH (default: this user's plugins)"
    )


def run(args: argparse.Namespace) -> int:
    # GStreamer runs the system's Python, which must be told where this environment's packages are.
    standard = Path(sysconfig.get_path("stdlib"))
    paths = [
        os.path.abspath(entry)
        for entry in sys.path[1:]
        if os.path.isdir(entry) and Path(entry) not in (standard, standard / "lib-dynload")
    ]
    plugins = args.folder or Path.home() / ".gstreamer-1.0" / "plugins"
    path = plugins / "python" / "srmgap_loader.py"
    write_atomically(path, _LOADER.format(version=sys.version_info[:2], paths=paths).encode())
    say(f"wrote {path}; check it with: gst-inspect-1.0 srmgap")
    if not find_spec("gi"):
        complain(
            "this environment lacks GStreamer's Python bindings, so leave it before you run "
            "GStreamer, or make it as docs/gstreamer.md says. If the element stays missing, "
            "delete ~/.cache/gstreamer-1.0, where GStreamer remembers a failure"
        )
    return 0
