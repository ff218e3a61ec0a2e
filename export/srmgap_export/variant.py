"""The ways in which an exported graph may differ from a model's."""

from typing import NamedTuple

from srmgap.backends.encodings import BGR, Encoding


class Variant(NamedTuple):
    is_half: bool = False
    encoding: Encoding = BGR
    is_scored: bool = False

    @property
    def label(self) -> str:
        """Its input and outputs, such as "nv12 bt709, scored". Empty if they are a model's."""
        return ", ".join(self._differences())

    @property
    def file_name(self) -> str:
        parts = ["model", *self._differences(), *["fp16"] * self.is_half, "onnx"]
        return ".".join(parts).replace(" ", "-")

    def _differences(self) -> list[str]:
        return [str(self.encoding)] * (self.encoding != BGR) + ["scored"] * self.is_scored
