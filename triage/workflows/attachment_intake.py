"""Making reproducers of attached model files."""

import io
import re
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from triage.domain import tensors
from triage.domain.filing import Entry
from triage.domain.graphs import fed_inputs, parse_model
from triage.domain.tensorflow_models import SUFFIXES
from triage.errors import ModelError
from triage.extract.reading import Reading
from triage.workflows.lab import Lab
from triage.workflows.onnx_intake import dimensions_of, dtype_of, fits, onnx_entry
from triage.workflows.tensorflow_intake import tensorflow_file_entries

_MAX_ARRAY_BYTES = 512 << 20
_OUTPUT_WORDS = re.compile(r"out|expect|result|golden", re.IGNORECASE)


def is_model(name: str) -> bool:
    return name.lower().endswith((".onnx", *SUFFIXES))


def attachment_entries(lab: Lab, name: str, files: Mapping[str, bytes], reading: Reading) -> list[Entry]:
    """Raises ModelError for a model that cannot be used."""
    if name.lower().endswith(SUFFIXES):
        return tensorflow_file_entries(lab, name, files[name], reading)
    inputs, notes = _inputs_for(files[name], _arrays_in(files))
    entry = onnx_entry(lab.reference, files[name], reading.conversion.options, inputs, reading.shapes)
    return [replace(entry, assumptions=(*notes, *entry.assumptions))]


def _arrays_in(files: Mapping[str, bytes]) -> dict[str, tensors.Array]:
    arrays = {}
    for name, data in sorted(files.items()):
        try:
            if name.lower().endswith(".npy"):
                arrays[name] = tensors.decode(data)
            elif name.lower().endswith(".npz"):
                with zipfile.ZipFile(io.BytesIO(data)) as archive:
                    if sum(member.file_size for member in archive.infolist()) > _MAX_ARRAY_BYTES:
                        raise ValueError(f"it unpacks to more than {_MAX_ARRAY_BYTES >> 20} MB")
                    arrays.update({f"{name}/{each}": tensors.decode(archive.read(each)) for each in archive.namelist()})
        except (ValueError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise ModelError(f"its input {name} cannot be read: {error}") from None
    return arrays


def _inputs_for(model: bytes, arrays: dict[str, tensors.Array]) -> tuple[list[tensors.Array], list[str]]:
    """Matches arrays to the model's inputs by name, and otherwise by shape, in the order of their files."""
    if not arrays:
        return [], []
    unused = dict(sorted(arrays.items(), key=lambda item: bool(_OUTPUT_WORDS.search(item[0]))))
    inputs, notes = [], []
    for value in fed_inputs(parse_model(model)):
        wanted = dimensions_of(value)
        by_name = sorted(unused, key=lambda name: PurePosixPath(name).stem != value.name)
        forms = ((name, form) for name in by_name for form in _forms_of(unused[name]))
        fitting = next(((name, form) for name, form in forms if fits(form[0].shape, wanted)), None)
        if fitting is None:
            return [], [f"no attached array fits the input {value.name!r}, so none of them is used"]
        name, (array, change) = fitting
        del unused[name]
        inputs.append(array.astype(dtype_of(value)))
        notes.append(f"the input {value.name!r} is {name}{change}")
    return inputs, notes


def _forms_of(array: tensors.Array) -> list[tuple[tensors.Array, str]]:
    forms = [(array, ""), (array[None], ", with a batch axis added")]
    return forms + [(each.transpose(0, 3, 1, 2), ", turned from NHWC") for each, _ in forms if each.ndim == 4]
