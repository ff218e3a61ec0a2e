"""What the commands that train have in common."""

import argparse

from srmgap.commands import arguments
from srmgap.errors import require


def add_machine_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--seed", type=arguments.natural, default=0)
    add("--device", choices=("auto", "cpu", "cuda"), default="auto")
    add("--threads", type=arguments.positive, help="PyTorch's threads")
    add("--workers", type=arguments.natural, help="processes that make patches")


def require_training(command: str) -> None:
    for module in ("torch", "matplotlib"):
        require(module, f"srmgap {command}", "train")
