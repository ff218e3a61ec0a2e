"""Reading a data set as it is distributed: which pictures and videos, labels and masks."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from srmgap.errors import InputError
from srmgap.sources.pictures import file_hash
from srmgap_train.data import masks, plain
from srmgap_train.data.listing import Listing
from srmgap_train.data.published import LAYOUTS
from srmgap_train.data.samples import Sample

__all__ = ["Sample", "describe", "layout_of", "read_dataset", "read_datasets", "split"]
_PLAIN = "plain"


def layout_of(root: Path) -> str:
    """The name of a published data set's layout, or "plain"."""
    return _layout(Listing.of(root))


def read_dataset(root: Path) -> list[Sample]:
    return read_datasets([root])


def read_datasets(roots: Sequence[Path]) -> list[Sample]:
    """Each folder in its own layout. What could be misread is refused, with the cause."""
    samples = list(dict.fromkeys(sample for root in roots for sample in _read(root)))
    _refuse_in_both_classes(samples)
    return samples


def describe(samples: Sequence[Sample]) -> str:
    """What was found, for the user to check before any work."""
    parts = []
    for noun, is_video in (("picture", False), ("video", True)):
        found = [sample for sample in samples if sample.is_video == is_video]
        forged = [sample for sample in found if sample.tampered]
        if not found:
            continue
        part = f"{len(found) - len(forged)} genuine and {len(forged)} forged {noun}s"
        if forged:
            part += f", {sum(sample.mask is not None for sample in forged)} with a mask"
        if len(kinds := Counter(sample.kind for sample in forged)) > 1:
            part += f" ({', '.join(f'{count} {kind}' for kind, count in sorted(kinds.items()))})"
        parts.append(part)
    return f"found {'; '.join(parts)}"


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


def _layout(listing: Listing) -> str:
    return next((name for name, layout in LAYOUTS.items() if layout.fits(listing)), _PLAIN)


def _read(root: Path) -> list[Sample]:
    listing = Listing.of(root)
    layout = _layout(listing)
    if layout == _PLAIN:
        _refuse_part_of_defacto(root)
    samples = plain.read(listing) if layout == _PLAIN else LAYOUTS[layout].read(listing)
    if not samples:
        raise InputError(f"{root}: no pictures or videos found")
    # One folder of a collection may differ from the rest. IMD2020 has a folder for each photo.
    by_folder = defaultdict(list)
    for sample in samples:
        if sample.mask:
            by_folder[sample.mask.parent if layout == _PLAIN else root].append(sample.mask)
    # The masks of these two are known, and some of their forgeries fill most of the picture.
    for paths in () if layout in ("coverage", "columbia-colour") else by_folder.values():
        masks.refuse_unclear(paths)
    return [replace(s, is_video=True) if s.path in listing.videos else s for s in samples]


def _refuse_part_of_defacto(root: Path) -> None:
    """Its folders of forgeries have names that say nothing, so alone they would seem genuine."""
    here = root.resolve()
    part = here.parent if here.name == "img" else here
    twin = part.parent / f"{part.name.removesuffix('_img')}_annotations"
    for folder, whole in ((part, part), (twin, part.parent)):
        if (folder / "probe_mask").is_dir() and whole != here:
            raise InputError(f"{root} holds DEFACTO's forgeries without their masks; give {whole}")


def _refuse_in_both_classes(samples: Sequence[Sample]) -> None:
    """Only files of one size can be the same, so few are read."""
    by_size = defaultdict(list)
    for sample in samples:
        by_size[sample.path.stat().st_size].append(sample)
    for size, alike in by_size.items():
        if not size or len({sample.tampered for sample in alike}) < 2:
            continue
        first: dict[str, Sample] = {}
        for sample in alike:
            twin = first.setdefault(file_hash(sample.path), sample)
            if twin.tampered != sample.tampered:
                raise InputError(
                    f"{twin.path} and {sample.path} are the same file, which cannot be both "
                    "genuine and forged; take one of them out"
                )
