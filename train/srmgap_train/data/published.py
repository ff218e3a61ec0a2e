"""Published data sets, as their authors distribute them."""

import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from srmgap.errors import InputError
from srmgap.sources import classes
from srmgap_train.data.listing import Listing, forgerys_stem
from srmgap_train.data.plain import pair_masks
from srmgap_train.data.samples import Sample

_CASIA_SOURCE = re.compile(r"([a-z]{3})_?(\d{4,5})")
_CASIA_MASK_KINDS = {"cm": "copy-move", "sp": "splice"}
_COMOFOD = re.compile(r"(\d{3})_([OFBM])(_[A-Z]{2}\d)?")  # original, forged, binary mask, colours
_COVERAGE = re.compile(r"(\d+)(t|forged|copy|paste)?")
_DEFACTO_KINDS = {"splic": "splice", "copy": "copy-move", "inpaint": "removal", "morph": "face"}


class Layout(NamedTuple):
    fits: Callable[[Listing], bool]
    read: Callable[[Listing], list[Sample]]


def _top_folders(listing: Listing) -> set[str]:
    return {path.name.lower() for path in listing.root.iterdir() if path.is_dir()}


def _below(listing: Listing, *names: str) -> list[Path]:
    return [p for p in listing.media if "".join(listing.folders_of(p)[:1]).lower() in names]


def _columbia_colour(listing: Listing) -> list[Sample]:
    """Authentic pictures have edge masks too, which mark no forgery."""
    masks = {forgerys_stem(mask): mask for mask in listing.masks}
    return [Sample(path) for path in _below(listing, "4cam_auth")] + [
        Sample(path, True, masks.get(path.stem), "splice") for path in _below(listing, "4cam_splc")
    ]


def _columbia_gray(listing: Listing) -> list[Sample]:
    genuine, spliced = (
        _below(listing, *(name for name in _top_folders(listing) if name.startswith(start)))
        for start in ("au-", "sp-")
    )
    return [Sample(path) for path in genuine] + [Sample(p, True, None, "splice") for p in spliced]


def _casia_forgeries(listing: Listing) -> list[Path]:
    """Version 1 comes with a second, corrected copy of its forgeries."""
    names = _top_folders(listing)
    copies = sorted(names & {"sp", "tp", "modified tp"}) if "au" in names else []
    return _below(listing, *copies[:1])


def _is_casia(listing: Listing) -> bool:
    """Other sets borrow its folders' names, but not those of its pictures."""
    return any(_casia_host(path) for path in _casia_forgeries(listing))


def _casia(listing: Listing) -> list[Sample]:
    samples = [Sample(path, source=_casia_host(path)) for path in _below(listing, "au")]
    forged = _casia_forgeries(listing)
    masks = _pair_casia_masks(forged, listing.masks)
    for path in forged:
        mask = masks.get(path)
        # Version 1's names give the wrong type for some; the mask's folder is right.
        by_name = "copy-move" if path.stem[3:4] == "S" else "splice"
        kind = _CASIA_MASK_KINDS.get(mask.parent.name.lower(), by_name) if mask else by_name
        samples.append(Sample(path, True, mask, kind, _casia_host(path)))
    return samples


def _casia_host(path: Path) -> str:
    """The first photo that a name mentions. Linking donors too would join nearly all in one."""
    found = _CASIA_SOURCE.search(path.stem) if path.stem[:3] in ("Au_", "Sp_", "Tp_") else None
    return f"{found[1]}{int(found[2])}" if found else ""


def _pair_casia_masks(pictures: Iterable[Path], masks: Iterable[Path]) -> dict[Path, Path]:
    """Many masks' names are mistyped: among those with its serial number, take the most alike."""

    def serial(stem: str) -> str:
        return re.split(r"[_.]", stem)[-1]

    by_serial = defaultdict(list)
    for mask in masks:
        by_serial[serial(forgerys_stem(mask))].append(mask)
    candidates = [
        (difflib.SequenceMatcher(None, picture.stem, forgerys_stem(mask)).ratio(), picture, mask)
        for picture in pictures
        for mask in by_serial[serial(picture.stem)]
    ]
    pairs: dict[Path, Path] = {}
    taken = set()
    for _, picture, mask in sorted(candidates, reverse=True):
        if picture not in pairs and mask not in taken:
            pairs[picture] = mask
            taken.add(mask)
    return pairs


def _is_imd2020(listing: Listing) -> bool:
    originals = {path.parent for path in listing.media if path.stem.endswith("_orig")}
    return any(mask.parent in originals for mask in listing.masks)


def _imd2020(listing: Listing) -> list[Sample]:
    """A folder for each original, NAME_orig, with its forgeries and their masks."""
    originals = {path for path in listing.media if path.stem.endswith("_orig")}
    homes = {path.parent for path in (*originals, *listing.masks)}
    forged = [path for path in listing.media if path.parent in homes and path not in originals]
    masks = pair_masks(forged, listing)
    samples = [Sample(path, source=str(path.parent)) for path in sorted(originals)]
    samples += [Sample(p, True, masks.get(p), "forged", str(p.parent)) for p in forged]
    return _with_the_rest(samples, listing, "IMD2020")


def _defacto(listing: Listing) -> list[Sample]:
    """Forgeries alone. probe_mask/ is beside img/, or in X_annotations/ for X_img/img/."""
    masks = {(m.parent.parent, m.stem): m for m in listing.masks if m.parent.name == "probe_mask"}
    samples = []
    for path in (path for path in listing.media if path.parent.name == "img"):
        part = path.parent.parent
        twin = part.parent / re.sub("_img$", "_annotations", part.name)
        mask = masks.get((part, path.stem)) or masks.get((twin, path.stem))
        kind = next((k for word, k in _DEFACTO_KINDS.items() if word in part.name), "forged")
        samples.append(Sample(path, True, mask, kind, source=path.stem.rpartition("_")[2]))
    return _with_the_rest(samples, listing, "DEFACTO")


def _is_coverage(listing: Listing) -> bool:
    return any(re.fullmatch(r"\d+forged", mask.stem) for mask in listing.masks) and any(
        re.fullmatch(r"\d+t", path.stem) for path in listing.media
    )


def _coverage(listing: Listing) -> list[Sample]:
    """1t is forged from 1, where 1forged shows. 1copy and 1paste mark the original's objects."""
    masks = {mask.stem: mask for mask in listing.masks}
    samples = []
    for path in listing.media:
        if (name := _COVERAGE.fullmatch(path.stem)) and name[2] == "t":
            samples.append(Sample(path, True, masks.get(f"{name[1]}forged"), "copy-move", name[1]))
        elif name and not name[2]:
            samples.append(Sample(path, source=name[1]))
    return _with_the_rest(samples, listing, "COVERAGE")


def _is_comofod(listing: Listing) -> bool:
    names = [_COMOFOD.fullmatch(path.stem) for path in listing.media]
    return all(names) and {name[2] for name in names if name} >= {"F", "B"}


def _comofod(listing: Listing) -> list[Sample]:
    named = {p: name for p in listing.media if (name := _COMOFOD.fullmatch(p.stem))}
    masks = {(path.parent, name[1]): path for path, name in named.items() if name[2] == "B"}
    return [
        Sample(path, True, masks.get((path.parent, name[1])), "copy-move", name[1])
        if name[2] == "F"
        else Sample(path, source=name[1])
        for path, name in named.items()
        if name[2] in "OF"
    ]


def _with_the_rest(samples: list[Sample], listing: Listing, layout: str) -> list[Sample]:
    """Users add genuine pictures to a set that has few. Nothing else may be left over."""
    known = {sample.path for sample in samples}
    rest = [path for path in listing.media if path not in known]
    for path in rest:
        if classes.first_role(path.relative_to(listing.root))[0] != classes.GENUINE:
            raise InputError(
                f"{listing.root} is laid out as {layout} is, where {path} has no place. "
                "If it is genuine, move it into authentic/"
            )
    return samples + [Sample(path) for path in rest]


# The first that fits is taken.
LAYOUTS = {
    "columbia-colour": Layout(
        lambda listing: _top_folders(listing) >= {"4cam_auth", "4cam_splc"}, _columbia_colour
    ),
    "columbia-gray": Layout(
        lambda listing: {name[:3] for name in _top_folders(listing)} >= {"au-", "sp-"},
        _columbia_gray,
    ),
    "casia2": Layout(lambda listing: "tp" in _top_folders(listing) and _is_casia(listing), _casia),
    "casia1": Layout(_is_casia, _casia),
    "imd2020": Layout(_is_imd2020, _imd2020),
    "defacto": Layout(
        lambda listing: any(mask.parent.name == "probe_mask" for mask in listing.masks), _defacto
    ),
    "coverage": Layout(_is_coverage, _coverage),
    "comofod": Layout(_is_comofod, _comofod),
}
