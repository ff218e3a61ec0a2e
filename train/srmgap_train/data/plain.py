"""Data sets whose folders' names give the labels, such as authentic/, tampered/ and masks/."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from srmgap.errors import InputError
from srmgap.sources import classes
from srmgap_train.data.listing import Listing, forgerys_stem, names_masks, refuse_hidden_masks
from srmgap_train.data.samples import Sample

_SAYS_NOTHING = re.compile(r"images?|imgs?|photos?|pictures?|videos?|clips?|png|jpe?g", re.I)
_HINT = re.compile(
    r"(?<![a-z])((deep)?fakes?|forge(d|ry|ries)|tamp(ered)?|manipulated|spliced|synthesis)(?![a-z])",
    re.I,
)
_log = logging.getLogger(__name__)


def read(listing: Listing) -> list[Sample]:
    """With no such folder, all have the root's own label, and that is genuine by default."""
    refuse_hidden_masks([path for path in listing.media if path not in listing.videos])
    roles = {path: _role(listing, path) for path in listing.media}
    if not any(role for role, _ in roles.values()):
        own = classes.role_of(listing.root.resolve().name)
        if own == classes.MASKS:
            raise InputError(f"{listing.root} is named as a folder of masks; give the one above it")
        if not own:
            _refuse_hints(listing)
        whole = own or (None if listing.masks else classes.GENUINE)
        roles = {path: (whole, listing.folders_of(path)) for path in roles}
    _refuse_unlabelled([path for path, (role, _) in roles.items() if not role], listing)
    forged = [path for path, (role, _) in roles.items() if role == classes.FORGED]
    paired = pair_masks(forged, listing)
    samples = []
    for path, (role, inside) in roles.items():
        group = next((folder for folder in inside if not _SAYS_NOTHING.fullmatch(folder)), "")
        if role == classes.FORGED:
            samples.append(Sample(path, True, paired.get(path), group or "forged"))
        else:
            samples.append(Sample(path, collection=group))
    # An unlabelled folder keeps the order of its names, on which a run's split depends.
    return sorted(samples, key=lambda sample: (sample.tampered, sample.path))


def pair_masks(forged: Sequence[Path], listing: Listing) -> dict[Path, Path]:
    """By name. Of several masks with one name, a forgery gets the one filed as it is."""
    by_stem = defaultdict(list)
    for mask in listing.masks:
        for stem in {mask.stem.lower(), forgerys_stem(mask).lower()}:
            by_stem[stem].append(mask)
    namesakes = Counter(path.stem.lower() for path in listing.media)
    pairs = {}
    for path in forged:
        stem, own = path.stem.lower(), _telling_folders(listing, path)
        named = {
            mask: _telling_folders(listing, mask)
            for mask in by_stem[stem]
            if path in listing.videos or mask not in listing.videos
        }
        fitting = [mask for mask, folders in named.items() if folders <= own]
        if fitting or (len(named) == 1 and namesakes[stem] == 1):
            pairs[path] = max(
                fitting or named,
                key=lambda mask: (len(named[mask]), mask in listing.videos, mask.stem == path.stem),
            )
    if forged and listing.masks and not pairs:
        raise InputError(
            f"none of the {len(listing.masks)} masks has a forgery's name: {listing.masks[0]} is a "
            f"mask, and {forged[0]} a forgery. Give each its forgery's name, with or without _mask"
        )
    if pairs and (spare := sorted(set(listing.masks) - set(pairs.values()))):
        _log.warning("%d masks belong to no forgery, such as %s", len(spare), spare[0])
    return pairs


def _role(listing: Listing, path: Path) -> tuple[str | None, tuple[str, ...]]:
    """The class that a file's folders give it, and the folders inside that class's."""
    folders = listing.folders_of(path)
    role, depth = classes.first_role(Path(*folders, path.name))
    other = {classes.GENUINE: classes.FORGED, classes.FORGED: classes.GENUINE}.get(role or "")
    if other and other in map(classes.role_of, folders):
        raise InputError(f"{path} is in one folder that says genuine, and one that says forged")
    return role, folders[depth + 1 :]


def _refuse_hints(listing: Listing) -> None:
    """Before unlabelled files are taken as genuine: do their names say otherwise?"""
    hinted = [p for p in listing.media if _HINT.search("/".join((*listing.folders_of(p), p.stem)))]
    if len(hinted) > len(listing.media) / 20:
        raise InputError(
            f"{hinted[0]} is named like a forgery, but is in no folder that says so. "
            "Move the forgeries into tampered/, and the rest into authentic/"
        )


def _telling_folders(listing: Listing, path: Path) -> set[str]:
    """Those that a forgery and its mask have in common, such as train/ or splice/."""
    folders = listing.folders_of(path)
    role, depth = classes.first_role(Path(*folders, path.name))
    return {
        folder.lower()
        for at, folder in enumerate(folders)
        if not (role in (classes.FORGED, classes.MASKS) and at == depth)
        and not (names_masks(folder) or _SAYS_NOTHING.fullmatch(folder))
    }


def _refuse_unlabelled(strays: Sequence[Path], listing: Listing) -> None:
    """What stands beside masks, or beside a folder that is called genuine, may well be forged."""
    if strays:
        more = f" and {len(strays) - 1} more are" if strays[1:] else " is"
        masks = f", though there are masks, such as {listing.masks[0]}" if listing.masks else ""
        raise InputError(
            f"{strays[0]}{more} in no folder that says genuine or forged{masks}. "
            "Move them into authentic/, tampered/ or masks/"
        )
