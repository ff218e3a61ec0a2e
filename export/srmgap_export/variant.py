"""The ways in which an exported graph may differ from a model's."""

from typing import NamedTuple

from srmgap.backends.encodings import Encoding, plain_encoding

FLOAT = Encoding("float")  # float32 N x channels x H x W, from 0 to 255, which only graphs take
Size = tuple[int, int]  # width, height


class Variant(NamedTuple):
    is_half: bool = False
    encoding: Encoding | None = None  # None: the model's own
    is_scored: bool = False
    size: Size | None = None  # None: any

    @property
    def label(self) -> str:
        """Its input and outputs, such as "nv12 bt709, scored". Empty if they are a model's."""
        return ", ".join(self._differences())

    @property
    def file_name(self) -> str:
        parts = ["model", *self._differences(), *["fp16"] * self.is_half, "onnx"]
        return ".".join(parts).replace(" ", "-")

    def encoding_for(self, channels: int) -> Encoding:
        return self.encoding or plain_encoding(channels)

    def _differences(self) -> list[str]:
        size = self.size and "{}x{}".format(*self.size)
        return [str(part) for part in (self.encoding, size, self.is_scored and "scored") if part]
