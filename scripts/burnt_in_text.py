"""The clocks, names and logos that the video yardstick burns in, as ffmpeg filters."""

import random
from pathlib import Path

from PIL import Image, ImageDraw

FONTS = (
    "DejaVu Sans Mono", "DejaVu Sans", "DejaVu Serif", r"DejaVu Sans\:bold",
    r"Liberation Mono\:bold", "Liberation Sans", r"Liberation Sans Narrow\:bold",
    r"Liberation Serif\:italic",
)  # fmt: skip
LOOKS = (
    "fontcolor=white",
    "fontcolor=white:box=1:boxcolor=black:boxborderw=4",
    "fontcolor=white:borderw=2:bordercolor=black",
    "fontcolor=white:box=1:boxcolor=black@0.5:boxborderw=8",
    "fontcolor=yellow:shadowx=2:shadowy=2",
    "fontcolor=black:box=1:boxcolor=white:boxborderw=3",
    "fontcolor=white:box=1:boxcolor=0x1040a0:boxborderw=12",
    "fontcolor=0x30ff30",
    "fontcolor=black",
    "fontcolor=white@0.7",
)
DATES = (r"%Y-%m-%d %T", r"%m/%d/%Y %a %T", r"%T", r"%d.%m.%y %r")
NAMES = ("CAM 01", "Camera 12", "Loading bay", "IPC", "GATE 3 NORTH", "CH8")
# Shares of the room that is left across and down the frame.
PLACES = ((0, 0), (1, 0), (0, 1), (1, 1), (0.5, 0), (0.5, 1), (0, 0.5), (1, 0.5))
CORNERS_AND_ENDS = 6  # a long line lies along the top or the bottom
LETTER_WIDTH = 0.62  # of the font's size, in the widest font


def stamps(chance: random.Random, width: int, height: int, logo: Path) -> str:
    """A chain of filters: always a running clock, often a name, sometimes a logo or a banner."""
    margin = round(height * chance.uniform(0.01, 0.06))
    size = max(11, round(min(width, height) * chance.uniform(0.03, 0.085)))
    font, look = chance.choice(FONTS), chance.choice(LOOKS)
    first = chance.choice(PLACES[:CORNERS_AND_ENDS])
    second, third = chance.sample([place for place in PLACES if place[1] != first[1]], 2)

    def at(place: tuple[float, float], free_width: str, free_height: str) -> str:
        across, down = (
            f"{margin}+({free}-{2 * margin})*{share}"
            for free, share in zip((free_width, free_height), place, strict=True)
        )
        return f"x={across}:y={down}"

    def line(text: str, letters: int, place: tuple[float, float]) -> str:
        fitting = min(size, int((width - 2 * margin) / letters / LETTER_WIDTH))
        where = at(place, "w-tw", "h-lh")
        return f"drawtext=font='{font}':fontsize={fitting}:{look}:{where}:text='{text}'"

    epoch = chance.randrange(1_500_000_000, 1_800_000_000)
    clock = rf"%{{pts\:gmtime\:{epoch}\:{chance.choice(DATES)}}}"
    if chance.random() < 0.25:
        clock += r".%{eif\:mod(t*100,100)\:d\:2}"
    filters = [line(clock, 26, first)]
    if chance.random() < 0.15:
        band = size + 2 * margin
        filters.insert(0, f"drawbox=0:{(height - band) * first[1]}:iw:{band}:black:fill")
    if chance.random() < 0.6:
        filters.append(line(chance.choice(NAMES), 12, second))
    chain = ",".join(filters)
    if chance.random() < 0.3:
        draw_logo(chance, round(min(width, height) * chance.uniform(0.08, 0.16))).save(logo)
        chain += f"[text];movie={logo}[logo];[text][logo]overlay={at(third, 'W-w', 'H-h')}"
    return chain


def draw_logo(chance: random.Random, side: int) -> Image.Image:
    logo = Image.new("RGBA", (256, 256))
    pen, colour = ImageDraw.Draw(logo), chance.choice(("red", "navy", "orange", "teal", "black"))
    pen.rounded_rectangle((0, 0, 255, 255), chance.choice((0, 48, 128)), colour)
    if chance.random() < 0.5:
        pen.text((128, 128), chance.choice(("HD", "TV", "K7")), "white", anchor="mm", font_size=140)
    else:
        pen.regular_polygon((128, 128, 88), chance.randint(3, 6), fill="white")
    return logo.resize((side, side), Image.Resampling.LANCZOS)
