"""Reading data sets as they are distributed: which pictures, which labels, which masks."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from srmgap.errors import InputError
from srmgap.frames.arrays import Mask
from srmgap.frames.coverage import read_mask
from srmgap.frames.pictures import read_picture
from srmgap.sources import classes
from srmgap.sources.discovery import pictures_in

_MASK_SUFFIX = re.compile(r"[_.-](gt\d?|mask|edgemask)$", re.IGNORECASE)
_CASIA_SOURCE = re.compile(r"([a-z]{3})_?(\d{4,5})")
_CASIA_MASK_KINDS = {"cm": "copy-move", "sp": "splice"}


class MaskMismatchError(InputError):
    """A mask and its picture differ in size."""


@dataclass(frozen=True)
class Sample:
    path: Path
    tampered: bool = False
    mask: Path | None = None
    kind: str = "genuine"
    source: str = ""  # pictures with one source stay on one side of a split
    collection: str = ""  # the first folder below the root, for unlabelled photos

    def read_mask(self, shape: tuple[int, ...]) -> Mask | None:
        """True on the forged pixels of a picture of this shape."""
        if self.mask is None:
            return None
        if self.mask.parent.name == "edgemask":  # Columbia: green is pasted, red is the host
            colours = read_picture(self.mask)
            mask = np.asarray(colours[..., 1] > colours[..., 2])
        else:
            mask = read_mask(self.mask)
        if mask.shape != shape[:2]:
            raise MaskMismatchError(
                f"{self.mask} is {mask.shape[1]}x{mask.shape[0]}, "
                f"but {self.path} is {shape[1]}x{shape[0]}"
            )
        return mask


def layout_of(root: Path) -> str:
    """Recognise a published data set by its folders. Any other is "plain"."""
    names = _folders(root).keys()
    if names >= {"4cam_auth", "4cam_splc"}:
        return "columbia-colour"
    if "au" in names and names & {"sp", "modified tp", "tp"}:
        return "casia2" if "tp" in names else "casia1"
    return "columbia-gray" if {name[:3] for name in names} >= {"au-", "sp-"} else "plain"


def read_dataset(root: Path) -> list[Sample]:
    layout = layout_of(root)
    samples = _plain(root) if layout == "plain" else _READERS[layout](_folders(root))
    if not samples:
        raise InputError(f"{root}: no pictures found")
    return samples


def split(samples: list[Sample], folds: int, seed: int) -> list[list[Sample]]:
    """Deal whole sources into folds, each class as evenly as the sources allow."""
    by_source = defaultdict(list)
    for sample in samples:
        by_source[sample.source or str(sample.path)].append(sample)
    groups = list(by_source.values())
    dealt: list[list[Sample]] = [[] for _ in range(folds)]
    counts = np.zeros((folds, 2))
    for index in np.random.default_rng(seed).permutation(len(groups)):
        members = np.bincount([sample.tampered for sample in groups[index]], minlength=2)
        fold = int(np.argmin(counts @ members))
        dealt[fold] += groups[index]
        counts[fold] += members
    return dealt


def _folders(root: Path) -> dict[str, Path]:
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    return {path.name.lower(): path for path in sorted(root.iterdir()) if path.is_dir()}


def _below(folders: dict[str, Path], *names: str) -> list[Path]:
    return [path for name in names if name in folders for path in pictures_in(folders[name])]


def _mask_stem(mask: Path) -> str:
    return _MASK_SUFFIX.sub("", mask.stem)


def _plain(root: Path) -> list[Sample]:
    """Folders of genuine pictures, forgeries and masks, at any depth; or genuine photos alone."""
    by_role: dict[str | None, list[tuple[Path, Path, Path]]] = defaultdict(list)
    for path in pictures_in(root):
        parts = path.relative_to(root).parts
        role, depth = classes.first_role(Path(*parts))
        # What is above the class's folder, such as train/, and the folders inside it.
        by_role[role].append((path, Path(*parts[:depth]), Path(*parts[depth + 1 : -1])))
    if not by_role[classes.FORGED] and not by_role[classes.MASKS]:
        _refuse_other_class(by_role)
        paths = sorted(path for found in by_role.values() for path, _, _ in found)
        return [Sample(p, collection="".join(p.relative_to(root).parent.parts[:1])) for p in paths]
    if strays := by_role[None]:
        raise InputError(
            f"{strays[0][0]} and {len(strays) - 1} more are in no folder that says whether they "
            "are genuine; move them into authentic/, tampered/ or masks/"
        )
    masks: dict[Path, Path] = {}
    for mask, above, inside in by_role[classes.MASKS]:
        masks.setdefault(above / inside / _mask_stem(mask), mask)
        masks[above / inside / mask.stem] = mask
    samples = [
        Sample(path, collection="".join(inside.parts[:1]))
        for path, _, inside in by_role[classes.GENUINE]
    ]
    for path, above, inside in by_role[classes.FORGED]:
        found = masks.get(above / inside / path.stem) or masks.get(above / path.stem)
        samples.append(Sample(path, True, found, inside.parts[0] if inside.parts else "forged"))
    _refuse_inverted([sample.mask for sample in samples if sample.mask])
    return samples


def _refuse_other_class(by_role: dict[str | None, list[tuple[Path, Path, Path]]]) -> None:
    """What stands beside a folder that is called genuine is probably not."""
    if by_role[classes.GENUINE] and by_role[None]:
        raise InputError(
            f"{by_role[None][0][0]} is outside the folder of genuine pictures; "
            "if it is forged, move it into tampered/"
        )


def _refuse_inverted(masks: list[Path]) -> None:
    """A forgery is rarely most of its picture, and all round its edge."""
    looked_at, inverted = masks[:: max(1, len(masks) // 20)], []
    for path in looked_at:
        with suppress(InputError):  # it is named when it is read
            mask = read_mask(path)
            if mask.mean() > 0.5 and np.r_[mask[0], mask[-1], mask[:, 0], mask[:, -1]].mean() > 0.6:
                inverted.append(path)
    if len(inverted) > len(looked_at) / 2:
        raise InputError(
            f"the masks look inverted, as {inverted[0]} does: they must be bright where forged"
        )


def _columbia_colour(folders: dict[str, Path]) -> list[Sample]:
    """Authentic pictures have edge masks too, which mark no forgery."""
    files = _below(folders, "4cam_auth", "4cam_splc")
    masks = {_mask_stem(path): path for path in files if path.parent.name == "edgemask"}
    return [
        Sample(path, True, masks.get(path.stem), "splice")
        if path.is_relative_to(folders["4cam_splc"])
        else Sample(path)
        for path in files
        if path.parent.name != "edgemask"
    ]


def _columbia_gray(folders: dict[str, Path]) -> list[Sample]:
    genuine = _below(folders, *(name for name in folders if name.startswith("au-")))
    spliced = _below(folders, *(name for name in folders if name.startswith("sp-")))
    return [Sample(path) for path in genuine] + [Sample(p, True, None, "splice") for p in spliced]


def _casia(folders: dict[str, Path]) -> list[Sample]:
    samples = [Sample(path, source=_casia_host(path)) for path in _below(folders, "au")]
    forged = _below(folders, min(folders.keys() & {"sp", "tp", "modified tp"}))
    mask_folders = [name for name in folders if re.search(r"ground.?truth|^gt$|^masks?$", name)]
    masks = _pair_casia_masks(forged, _below(folders, *mask_folders))
    for path in forged:
        mask = masks.get(path)
        # Version 1's names give the wrong type for some; the mask's folder is right.
        by_name = "copy-move" if path.stem[3:4] == "S" else "splice"
        kind = _CASIA_MASK_KINDS.get(mask.parent.name.lower(), by_name) if mask else by_name
        samples.append(Sample(path, True, mask, kind, _casia_host(path)))
    return samples


def _casia_host(path: Path) -> str:
    """The first photo that a name mentions. Linking donors too would join nearly all in one."""
    found = _CASIA_SOURCE.search(path.stem)
    return f"{found[1]}{int(found[2])}" if found else ""


def _pair_casia_masks(pictures: Iterable[Path], masks: Iterable[Path]) -> dict[Path, Path]:
    """Many masks' names are mistyped: among those with its serial number, take the most alike."""

    def serial(stem: str) -> str:
        return re.split(r"[_.]", stem)[-1]

    by_serial = defaultdict(list)
    for mask in masks:
        by_serial[serial(_mask_stem(mask))].append(mask)
    candidates = [
        (difflib.SequenceMatcher(None, picture.stem, _mask_stem(mask)).ratio(), picture, mask)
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


_READERS = {
    "casia1": _casia,
    "casia2": _casia,
    "columbia-colour": _columbia_colour,
    "columbia-gray": _columbia_gray,
}
