"""Arrays to and from .npy bytes, which may come from anyone."""

import io
import math
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

Array = NDArray[Any]


def encode(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, np.asarray(array, order="C"), allow_pickle=False)
    return buffer.getvalue()


def decode(data: bytes) -> Array:
    """Takes plain numbers only, and never allocates more than the data holds. Raises ValueError."""
    stream = io.BytesIO(data)
    try:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, fortran_order, dtype = read_header(stream)
    except Exception as error:  # numpy's header parser lets its tokenizer's own errors through
        raise ValueError(f"not a .npy array: {error}") from None
    if dtype.kind not in "biuf":
        raise ValueError(f"an array of {dtype} is not an array of numbers")
    if math.prod(shape) * dtype.itemsize != len(data) - stream.tell():
        raise ValueError("the array's header does not match its size")
    return np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape, order="F" if fortran_order else "C")


def numbered(prefix: str, arrays: tuple[Array, ...]) -> dict[str, bytes]:
    """The arrays as files: input_0.npy, input_1.npy and so on."""
    return {f"{prefix}_{index}.npy": encode(array) for index, array in enumerate(arrays)}
