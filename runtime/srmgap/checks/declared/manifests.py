"""Reading and checking a C2PA manifest, with c2pa-python and without the network."""

import base64
import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

from srmgap.checks.declared.statements import COMPOSITE, Statement, of_source_type
from srmgap.errors import MissingExtraError, require

_C2PA = "C2PA"
# A file chooses the addresses in it, so nothing that it names may be fetched.
_OFFLINE = {
    "verify": {"remote_manifest_fetch": False, "ocsp_fetch": False},
    "core": {"allowed_network_hosts": [], "decode_identity_assertions": False},
}
_MISMATCH = re.compile(r"assertion\.(data|boxes|bmff)Hash\.mismatch")
_UNKNOWN_SIGNER = "signingCredential.untrusted"  # every signer is, since we hold no list of them
_DATA_HASH = "c2pa.hash.data"
_PLACED = "c2pa.placed"
_SHOWN_ACTIONS = {
    "c2pa.cropped": "a crop",
    "c2pa.resized": "a new size",
    "c2pa.orientation": "a turn or a flip",
    "c2pa.color_adjustments": "a colour change",
    "c2pa.adjustedColor": "a colour change",
    "c2pa.filtered": "a filter",
    "c2pa.enhanced": "enhancement",
    "c2pa.drawing": "drawing or painting",
    "c2pa.addedText": "added text",
    "c2pa.deleted": "a deletion",
    "c2pa.removed": "a part taken out",
    "c2pa.edited": "other edits",
    "c2pa.unknown": "changes of an unknown kind",
    _PLACED: "placed pictures",
}


def read_manifest(file: BinaryIO, is_document: bool) -> list[Statement]:
    """What it and the manifests of its ingredients declare. A document is made of placed parts."""
    try:
        c2pa = require("c2pa", "reading it", "c2pa")
    except MissingExtraError as error:
        return [Statement(f"the file has a C2PA manifest that was not read: {error}")]
    file.seek(0)
    try:
        with (
            c2pa.Context.from_dict(_OFFLINE) as context,
            c2pa.Reader(None, file, context=context) as reader,
        ):
            store, details = json.loads(reader.json()), reader.detailed_json()
    except c2pa.C2paError:
        return [Statement("the file has a C2PA manifest that is damaged, and was not read")]
    manifests = store.get("manifests", {}).values()
    declared = [statement for one in manifests for statement in _declared_in(one, is_document)]
    return [*_validity(store, details, file), *declared]


def _validity(store: dict[str, Any], details: str, file: BinaryIO) -> Iterator[Statement]:
    results = store.get("validation_results", {}).get("activeManifest", {})
    failures = [one for one in results.get("failure", ()) if one["code"] != _UNKNOWN_SIGNER]
    mismatches = [one for one in failures if _MISMATCH.fullmatch(one["code"])]
    if mismatches and not _has_its_hash(file, json.loads(details)):
        yield Statement("the file no longer matches its C2PA manifest", is_tampering=True)
        return
    faults = sorted({one["code"] for one in failures if one not in mismatches})
    if faults or (store.get("validation_state") == "Invalid" and not mismatches):
        cause = ", ".join(faults) or "an ingredient's manifest was changed"
        yield Statement(f"the file's C2PA manifest is not valid ({cause})")
    else:
        yield Statement("the file matches its C2PA manifest, whose signer was not checked")


def _has_its_hash(file: BinaryIO, details: dict[str, Any]) -> bool:
    """c2pa-python also reports a mismatch, without hashing, if the hash leaves out more than the
    manifest. Truepic's cameras leave out all that comes before the pixels.
    """
    try:
        binding = details["manifests"][details["active_manifest"]]["assertion_store"][_DATA_HASH]
        (left_out,), digest = binding["exclusions"], hashlib.new(binding["alg"])
        expected = base64.b64decode(binding["hash"].removeprefix("b64"))
        if left_out["start"]:
            return False
        file.seek(left_out["length"])
    except (KeyError, ValueError, AttributeError, OverflowError):
        return False
    while piece := file.read(1 << 20):
        digest.update(piece)
    return bool(digest.digest() == expected)


def _declared_in(manifest: dict[str, Any], is_document: bool) -> Iterator[Statement]:
    generator = _name(manifest.get("claim_generator_info")) or manifest.get("claim_generator")
    shown: dict[str, None] = {}
    for entry in _objects([manifest.get("assertions"), manifest.get("ingredients")]):
        tool = _name(entry.get("softwareAgent")) or generator
        for key, value in entry.items():
            if isinstance(value, str) and key.replace("_", "").lower().endswith(
                "digitalsourcetype"
            ):
                yield from of_source_type(value, _C2PA, tool)
        action = str(entry.get("action"))
        if action == _PLACED and not is_document:
            yield Statement.declaring(COMPOSITE, _C2PA, tool, is_tampering=True)
        elif action in _SHOWN_ACTIONS:
            shown[_SHOWN_ACTIONS[action]] = None
    if shown:
        yield Statement.declaring(", ".join(shown), _C2PA, generator, is_tampering=False)


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    """At any depth: a source type may stand in an action, a template, metadata or an ingredient."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for part in value if isinstance(value, list) else ():
        yield from _objects(part)


def _name(agent: Any) -> str | None:
    """C2PA's versions give a tool as its name, as an object, or as a list of objects."""
    names = (agent, *(one.get("name") for one in _objects(agent)))
    return next((name for name in names if isinstance(name, str)), None)
