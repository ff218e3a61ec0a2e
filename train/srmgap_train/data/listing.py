"""The files of a data set, with the masks told from the pictures and videos."""

import logging
import mimetypes
import random
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from srmgap.errors import InputError
from srmgap.frames import kinds
from srmgap.sources import classes
from srmgap.sources.discovery import Found, find
from srmgap.sources.events import Failure
from srmgap.sources.pictures import MJPEG, identify_file
from srmgap_train.data import masks

_WORDS = r"(edge)?masks?|gt\d?|ground.?truths?|labels?|annotations?"
_MASK_WORD = re.compile(rf"(^|[ _.-])({_WORDS})($|[ _.-])", re.I)
_MASK_AFFIX = re.compile(rf"^({_WORDS})[ _.-]|[ _.-]({_WORDS})$", re.I)
_SCREENED = 3  # files that are looked at to tell whether those named alike are masks
_SPOT_CHECKS = 40
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Listing:
    root: Path
    media: list[Path]  # the pictures and videos to be judged
    masks: list[Path]
    videos: frozenset[Path]

    @classmethod
    def of(cls, root: Path) -> "Listing":
        if not root.is_dir():
            raise InputError(f"{root}: no such folder")
        found = _kinds_below(root)
        if documents := [path for path, kind in found.items() if kind == kinds.PDF]:
            _log.warning("%d PDFs are passed over, such as %s", len(documents), documents[0])
        paths = [path for path, kind in found.items() if kind != kinds.PDF]
        marked = _masks_among(paths, root)
        videos = frozenset(path for path in paths if found[path] in (kinds.VIDEO, MJPEG))
        return cls(root, [p for p in paths if p not in marked], sorted(marked), videos)

    def folders_of(self, path: Path) -> tuple[str, ...]:
        return path.parts[len(self.root.parts) : -1]


def forgerys_stem(mask: Path) -> str:
    """A mask's name, less what marks it as a mask."""
    return _MASK_AFFIX.sub("", mask.stem)


def names_masks(folder: str) -> bool:
    return bool(_MASK_WORD.search(folder)) or classes.role_of(folder) == classes.MASKS


def refuse_hidden_masks(paths: Sequence[Path]) -> None:
    """A spot check, for masks under names that are not known, which would count as pictures."""
    some = random.Random(0).sample(paths, min(len(paths), _SPOT_CHECKS))
    suspects = sorted(path for path in some if masks.is_white_on_black(path))
    if len(suspects) >= max(len(some) / 10, 1) and len(suspects) < len(some):
        raise InputError(
            f"{suspects[0]} looks like a mask, but is not named as one. Move the masks into "
            "masks/, each under its forgery's name"
        )


def _kinds_below(root: Path) -> dict[Path, str]:
    """A file that is only named like a picture or video is kept, to be named when it is read."""
    found = {}
    for entry in find(str(root)):
        if isinstance(entry, Failure):
            raise entry.error
        if not isinstance(entry, Found) or not entry.path.is_file():
            continue
        try:
            found[entry.path] = identify_file(entry.path)
        except (InputError, OSError):
            if entry.must_be_media:
                claimed = mimetypes.guess_type(entry.path.name)[0] or ""
                found[entry.path] = kinds.VIDEO if claimed.startswith("video") else "unreadable"
    return found


def _masks_among(paths: Iterable[Path], root: Path) -> set[Path]:
    """A name like `a_mask` or `with_mask/` may be a photo's, so there the pixels decide."""
    certain, hinted = set(), defaultdict(list)
    paths = list(paths)
    stems = {(path.parent, path.stem) for path in paths}
    for path in paths:
        folders = path.parts[len(root.parts) : -1]
        has_twin = (stem := forgerys_stem(path)) != path.stem and (path.parent, stem) in stems
        if has_twin or any(_is_surely_masks(folder) for folder in folders):
            certain.add(path)
        elif stem != path.stem or any(map(names_masks, folders)):
            hinted[path.parent, path.stem.replace(stem, "")].append(path)
    for group in hinted.values():
        some = group[:: 1 + len(group) // _SCREENED]
        if sum(map(masks.looks_like_one, some)) >= len(some) / 2:
            certain.update(group)
    return certain


def _is_surely_masks(folder: str) -> bool:
    published = r"edgemask|(probe|donor|inpaint)_mask|.*ground.?truth"
    return classes.role_of(folder) == classes.MASKS or bool(re.fullmatch(published, folder, re.I))
