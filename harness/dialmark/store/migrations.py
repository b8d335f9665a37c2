"""Bringing an output folder of an earlier format to today's.

Format 1 knew a sample by its id, had no ledger, and stored some text with less redaction. Its reply
logs are unchanged. Each step leaves a file alone that it has already migrated, so a migration that
is cut short can be repeated.
"""

import re
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from dialmark.backend import is_remote
from dialmark.data.samples import Sample
from dialmark.store.batches import BatchLog
from dialmark.store.files import Journal, damaged, digest, readable_json
from dialmark.store.keys import asked_key, sample_key
from dialmark.store.ledger import Charge
from dialmark.store.replies import StoredError
from dialmark.text import redact, redact_command, redact_values, without_folders

Document = dict[str, Any]


def files_from_format_1(folder: Path) -> dict[Path, bytes]:
    """Return the new content of each file that changes."""
    datasets, results = (_documents(folder / name) for name in ("datasets", "results"))
    files = {}
    try:
        by_id = {str(labels.get("id", labels["name"])): labels for labels in datasets.values()}
        for file, manifest in results.items():
            files[file] = readable_json(_manifest(manifest, by_id[manifest["dataset"]]))
        files |= {file: readable_json(_labels(labels, by_id)) for file, labels in datasets.items()}
    except (LookupError, TypeError, ValueError) as error:
        raise damaged(f"A file in {folder}/results or datasets", error) from error
    for file in folder.glob("errors/*.jsonl"):
        errors = Journal(file).read(StoredError)
        # Format 1 cut a path to ".../" only as far as its first space.
        redacted = (StoredError(e.key, redact(e.error.replace(".../", "/"))) for e in errors)
        files[file] = _lines(redacted)
    for file in folder.glob("batches/*.jsonl"):
        files[folder / "ledger" / file.name] = _lines(_charges_of_open_batches(file))
    return files


def _labels(labels: Document, names: Container[str]) -> Document:
    name, unnumbered = labels["name"], re.sub(r"-\d+$", "", labels["name"])
    source = unnumbered if unnumbered in names else name
    labels.pop("location", None)
    for sample in labels["samples"]:
        sample["extra"] = {name: without_folders(cell) for name, cell in sample["extra"].items()}
    for row in labels["bad_rows"]:
        row["problem"] = without_folders(row["problem"])
    rows = len(labels["samples"]) + len(labels["bad_rows"])
    return {"id": name, "source": source, "rows": rows, **labels}


def _manifest(manifest: Document, labels: Document) -> Document:
    if "asked" in manifest:
        return manifest
    setup, provenance, by_id = manifest["setup"], manifest["provenance"], manifest.pop("samples")
    asked = {}
    for sample in msgspec.convert(labels["samples"], list[Sample]):
        if sample.id in by_id:
            (photo, prompts, inputs), content = by_id[sample.id], labels["photos"][sample.id]
            hints = sample.hinted(setup["hints"]) if setup["hints"] else None
            # A sample that has changed since it was asked about keeps a key that matches nothing.
            unchanged = inputs == digest(content, sample.question, hints)[:12]
            key = asked_key(sample, content, setup["hints"]) if unchanged else inputs
            asked[key] = (photo, prompts, sample_key(sample, content))
    setup["hosted"] = setup["hosted"] or is_remote(setup["server"])
    setup["settings"] = redact_values(setup["settings"])
    provenance["operational"] = redact_values(provenance.get("operational", {}))
    provenance["command"] = redact_command(provenance.get("command", ""))
    return {"deployment": manifest.pop("reader"), **manifest, "asked": asked}


def _charges_of_open_batches(file: Path) -> Iterator[Charge]:
    lines = Journal(file).read(dict)
    deposits = {line["name"]: line["deposit"] for line in lines if "deposit" in line}
    for batch in BatchLog(file).open_batches():
        for key in batch.keys:
            yield Charge(batch.charge_id(key), key, deposits.get(batch.name, 0) / len(batch.keys))


def _documents(subfolder: Path) -> dict[Path, Document]:
    documents = {}
    for file in sorted(subfolder.glob("[!.]*.json")):
        try:
            documents[file] = msgspec.json.decode(file.read_bytes(), type=dict)
        except ValueError as error:
            raise damaged(file, error) from error
    return documents


def _lines(records: Iterable[object]) -> bytes:
    return msgspec.json.Encoder().encode_lines(records)
