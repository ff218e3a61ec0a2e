"""The network's shape, which training, the graph, every backend and every kernel share."""

from typing import NamedTuple


class Layer(NamedTuple):
    """A square convolution that keeps the map's size, a ReLU, and perhaps 2x2 average pooling."""

    size: int
    is_pooled: bool


# The folded network, in five stages of two layers. A 1x1 head turns the last map into logits.
LAYERS = (
    Layer(7, False), Layer(3, True),
    Layer(3, False), Layer(3, True),
    Layer(3, False), Layer(3, True),
    Layer(3, False), Layer(3, True),
    Layer(3, False), Layer(3, False),
)  # fmt: skip
CHANNELS = 16  # that every layer puts out


def stride(index: int) -> int:
    """How many pixels lie between two values of this layer's input."""
    return 1 << sum(layer.is_pooled for layer in LAYERS[:index])


CELL = stride(len(LAYERS))  # pixels along the side of the square that one logit stands for
# Pixels beyond a cell that can change its logit.
HALO = sum(layer.size // 2 * stride(index) for index, layer in enumerate(LAYERS))
PATCH = 128  # the side of a training patch
INPUT_CENTRE = 128  # subtracted from each byte, so zero padding is mid-gray
# A one-channel model reads luma. From BGR that is BT.601's, in OpenCV's fixed point, rounded.
LUMA_OF_BGR, LUMA_BITS = (3735, 19235, 9798), 15


def kernel_shapes(channels: int) -> list[tuple[int, int, int, int]]:
    """Outputs, inputs, height and width of each layer, for frames of 3 channels or of 1."""
    return [
        (CHANNELS, CHANNELS if index else channels, layer.size, layer.size)
        for index, layer in enumerate(LAYERS)
    ]


def cells(pixels: int) -> int:
    """How many cells cover a side of this many pixels."""
    return -(-pixels // CELL)
