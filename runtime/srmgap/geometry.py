"""The network's fixed geometry, which every backend and every kernel generator shares."""

CELL = 16  # pixels along the side of one output cell
HALO = 64  # pixels beyond a cell that can change its logit
PATCH = 128  # the side of a training patch
MIN_SIDE = 32
MAX_PIXELS = 178_956_970  # where Pillow refuses
MAX_VIDEO_PIXELS = 40_000_000  # a frame: 8K is 35 MP
MAX_FETCHED_BYTES = 4 << 30  # of a file from a URL or a pipe, which is copied to disk
MAX_PAGES = 1000  # in one picture file or PDF
MAX_TOTAL_PIXELS = 5_000_000_000  # over all its pages: 570 A4 scans at 300 dpi
CHANNELS = 16
INPUT_CENTRE = 128  # subtracted from each byte, so zero padding is mid-gray

# The folded network: a 7x7 convolution and nine 3x3 ones, in five stages of two.
KERNEL_SIZES = (7, *[3] * 9)
POOLED_LAYERS = (1, 3, 5, 7)


def cells(pixels: int) -> int:
    """How many cells cover a side of this many pixels."""
    return -(-pixels // CELL)
