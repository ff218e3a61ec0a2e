"""Reading part of a frame's row, in any format, as the first layer's input."""

from typing import Any

from srmgap.backends.cpu.layout import FORMATS, ROWS, RULE_NUMBERS, Image, Samples
from srmgap.geometry import INPUT_CENTRE, LUMA_BITS, LUMA_OF_BGR
from srmgap_export.cpu.language import BYTE, INT, Function, Int

_CACHE_LINE = 64  # bytes


def row_reader(module: Any, channels: int) -> Function:
    """(image, y, left, right, where column 0 would go). `left` and `right` are even.

    Rows and columns past the frame's edge mirror it.
    """
    f = Function(module, f"read{channels}", "iiiip")
    image = f.arguments[0].as_pointer().record(Image)
    for number, components in enumerate(FORMATS.values()):
        with f.when(image.format.equals(number)):
            if channels == 1 and "y" in components:
                components = {"y": components["y"]}
            _Row(f, image, components, channels).read()
    return f.finish()


class _Row:
    def __init__(
        self, f: Function, image: Any, components: dict[str, Samples], channels: int
    ) -> None:
        self.f, self.image, self.components, self.channels = f, image, components, channels
        _, y, self.left, self.right, self.target = f.arguments
        y = _mirrored(y, image.height)
        self.rows, self.rows_ahead = {}, {}
        for plane in {samples.plane for samples in components.values()}:
            address, pitch = (getattr(image, f"{field}{plane}") for field in ("plane", "pitch"))
            sharing = 2 if plane else 1
            self.rows[plane] = address.as_pointer(BYTE) + y // sharing * pitch
            self.rows_ahead[plane] = self.rows[plane] + pitch * (ROWS // sharing)
        if "u" in components:
            rule = image.rule.as_pointer(INT)
            self.rule = [(rule + index).integer().narrow() for index in range(RULE_NUMBERS)]

    def read(self) -> None:
        f, width = self.f, self.image.width
        # Pixels that share chroma are read together, which lets the loop be vectorised.
        run = 2 if "u" in self.components else 1
        with f.loop(self.left // run, self.right.at_most(width) // run) as pair:
            self._write(pair * run, [self._pixel(pair * run + at, pair) for at in range(run)])
        with f.loop(self.left.at_least(width), self.right) as x:
            mirrored = _mirrored(x, width)
            self._write(x, [self._pixel(mirrored, mirrored // 2)])
        for plane, row in self.rows_ahead.items():
            name, (_, _, step) = next(c for c in self.components.items() if c[1].plane == plane)
            left, right = (x * step // (1 + (name in "uv")) for x in (self.left, self.right))
            with f.loop(left, right + _CACHE_LINE, _CACHE_LINE) as at:
                f.prefetch(row + at)

    def _write(self, x: Int, pixels: list[list[Int]]) -> None:
        for index, level in enumerate(level for pixel in pixels for level in pixel):
            (self.target + (x * self.channels + index)).store((level - INPUT_CENTRE).real())

    def _pixel(self, x: Int, pair: Int) -> list[Int]:
        """Luma, or blue, green and red."""
        levels = {
            name: (self.rows[plane] + ((pair if name in "uv" else x) * step + start)).byte()
            for name, (plane, start, step) in self.components.items()
        }
        if "u" in levels:
            return self._from_yuv(**levels)
        if "y" in levels:
            return [levels["y"]] * self.channels
        if self.channels == 3:
            return list(levels.values())
        blue, green, red = (a * b for a, b in zip(levels.values(), LUMA_OF_BGR, strict=True))
        return [blue + green + red + (1 << LUMA_BITS - 1) >> LUMA_BITS]

    def _from_yuv(self, y: Int, u: Int, v: Int) -> list[Int]:
        """By `encodings.YuvRule`."""
        centre, fraction_bits, least_luma, black, luma_gain, rounding, kept_bits, *gains = self.rule
        luma = (y.at_least(least_luma) - black) * luma_gain + rounding & kept_bits
        u_terms = [(u - centre) * gain & kept_bits for gain in gains[:3]]
        v_terms = [(v - centre) * gain & kept_bits for gain in gains[3:]]
        totals = (luma + (a + b) for a, b in zip(u_terms, v_terms, strict=True))
        return [(total >> fraction_bits).at_least(0).at_most(255) for total in totals]


def _mirrored(position: Int, length: Int) -> Int:
    return position.at_most((length - 1) * 2 - position)
