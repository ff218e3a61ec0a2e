"""Compiling the kernels where the install had no linker, as on Windows and macOS."""

import hashlib
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
from platformdirs import user_cache_path

from srmgap.system.files import write_atomically

_lock = threading.Lock()
_engines: dict[Path, Any] = {}  # an engine's code is freed with it, so none is ever dropped


def compiled(path: Path) -> Any:
    """An engine that holds this text's functions. The machine code is cached for the next run."""
    with _lock:
        if path not in _engines:
            _engines[path] = _engine(path.read_text("utf-8"))
        return _engines[path]


def _engine(text: str) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple = llvm.get_process_triple()
    processor = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    machine = llvm.Target.from_triple(triple).create_target_machine(*processor, opt=3, jit=True)
    key = hashlib.sha256(repr((text, triple, processor, llvm.llvm_version_info)).encode())
    cached = user_cache_path("srmgap") / f"checks-{key.hexdigest()[:16]}.o"
    machine_code = cached.read_bytes() if cached.is_file() else None
    module = llvm.parse_assembly("" if machine_code else text)
    module.triple, module.data_layout = triple, str(machine.target_data)
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_unrolling = False
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)

    def keep(_: Any, code: bytes) -> None:
        with suppress(OSError):  # with no cache, each run compiles
            write_atomically(cached, code)

    engine = llvm.create_mcjit_compiler(module, machine)
    engine.set_object_cache(keep, lambda _: machine_code)
    engine.finalize_object()
    return engine
