"""The `srmgap` command. A subcommand's module is imported only when it is called."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

import srmgap
from srmgap.commands.process import messages_to_standard_error
from srmgap.commands.terminal import complain
from srmgap.errors import SrmgapError, UsageError, naming_what_is_missing
from srmgap.system.text import without_passwords

# name: (the module with its `configure` and `run`, its summary)
COMMANDS = {
    "predict": ("srmgap.commands.predict", "judge pictures, PDFs, videos, cameras and streams"),
    "report": ("srmgap.commands.report", "make a page or a table from saved records"),
    "calibrate": (
        "srmgap.commands.calibrate",
        "set the thresholds from genuine pictures, for a chosen false-alarm rate",
    ),
    "doctor": (
        "srmgap.commands.doctor",
        "show what this machine can run, and how to mend the rest",
    ),
    "gstreamer": ("srmgap.commands.gstreamer", "let GStreamer find the srmgap element"),
    "train": ("srmgap_train.commands.train", "train or fine-tune a model"),
    "evaluate": ("srmgap_train.commands.evaluate", "measure a model's accuracy on labelled data"),
    "paper": ("srmgap_train.commands.paper", "run the experiments of the SRM-GAP paper"),
    "export": ("srmgap_export.command", "convert a model to ONNX, a GPU engine or a C library"),
    "benchmark": ("srmgap_bench.command", "measure latency, throughput and memory"),
}


def main(argv: Sequence[str] | None = None) -> int:
    if sys.stdout is None:
        complain("standard output is closed; to discard it, send it to /dev/null")
        return 1
    try:
        with messages_to_standard_error(), naming_what_is_missing("this command"):
            args = parse(list(sys.argv[1:] if argv is None else argv))
            _check_outputs(args)
            return int(args.run(args))
    except BrokenPipeError:  # as in `srmgap predict ... | head`
        _drop_unwritten_output()
        return 141
    except (SrmgapError, OSError, MemoryError) as error:
        for line in _explained(error).split("\n"):
            complain(line)
        _drop_unwritten_output()
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130


def parse(arguments: list[str]) -> argparse.Namespace:
    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> None:  # type: ignore[override]
            self.print_usage(sys.stderr)
            for given in sorted(arguments, key=len, reverse=True):
                value = given.partition("=")[2] if given.startswith("--") else given
                for quoted in filter(None, (repr(value)[1:-1], value)):
                    message = message.replace(quoted, without_passwords(value))
            complain(message)
            self.exit(2)

    parser = Parser(prog="srmgap", description=srmgap.__doc__)
    parser.add_argument("--version", action="version", version=f"srmgap {srmgap.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if arguments[:1] == [name]:
            module = importlib.import_module(module_name)
            module.configure(subparser)
            subparser.set_defaults(run=module.run, parser=subparser)
    return parser.parse_args(arguments)


def _check_outputs(args: argparse.Namespace) -> None:
    from srmgap.commands.overwriting import check_apart

    check_apart(vars(args).pop("parser"), args)


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or "not enough memory"


def _drop_unwritten_output() -> None:
    """Or Python would try again at exit, and print a traceback."""
    try:
        sys.stdout.flush()
    except OSError:
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
