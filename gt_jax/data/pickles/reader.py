"""Reads other people's pickles and `torch.save` files without running their code.

Nothing that a file names is ever imported. A name is looked up in a fixed table of stand-ins, which
build only plain containers and NumPy arrays of numbers or text. NumPy's own constructors are not in
that table, since a file could have them take its bytes for pointers.
"""

import io
import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from gt_jax.data.config import Limits
from gt_jax.data.opening import missing_file
from gt_jax.data.pickles.stand_ins import (
    BUILDERS,
    CLASSES,
    STORAGE_TYPES,
    Placeholder,
    Storage,
    plain,
)
from gt_jax.errors import InputError

_ZIP_MAGIC = b"PK\x03\x04"
_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C  # The first pickle in a file of PyTorch before 1.6.


def read_pickle(path: Path, *, placeholders: bool = False, limits: Limits | None = None) -> Any:
    """The file's content, with tensors as NumPy arrays and `argparse.Namespace` as a dictionary.

    bfloat16 is widened to float32, which is exact. Tensors that shared memory still do.

    Args:
        placeholders: Read an object of any other class as a `Placeholder`, instead of stopping.
            Training checkpoints hold such objects beside their weights.
    """
    reader = _Reader(path, placeholders, (limits or Limits()).max_unpacked_bytes)
    try:
        with path.open("rb") as file:
            zipped = file.peek(len(_ZIP_MAGIC)).startswith(_ZIP_MAGIC)
            return plain(reader.read_zip(file) if zipped else reader.read_stream(file))
    except InputError:
        raise
    except FileNotFoundError:
        raise missing_file(path) from None
    except (PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except Exception as error:  # Damaged bytes can make `pickle` raise anything.
        raise InputError(
            f"{path} is cut short or damaged, or is not a pickle or a PyTorch file "
            f"({str(error) or type(error).__name__}). Copy or download it again."
        ) from error


class _Reader:
    """The layouts of a file, and the allow-list and size limit that hold for all its parts."""

    def __init__(self, path: Path, placeholders: bool, limit: int) -> None:
        self._path, self._placeholders, self._limit = path, placeholders, limit
        self._bytes_used = 0

    def read_zip(self, file: IO[bytes]) -> Any:
        with zipfile.ZipFile(file) as archive:
            self._reserve(sum(member.file_size for member in archive.infolist()))
            members = {name.partition("/")[2]: name for name in archive.namelist()}
            if "byteorder" in members and archive.read(members["byteorder"]) != b"little":
                raise ValueError("it was saved on a big-endian machine")
            storages: dict[str, Storage] = {}
            with archive.open(members["data.pkl"]) as member:
                content = self._load(member, storages, reserve=False)
            for key, storage in storages.items():
                storage.fill(archive.read(members[f"data/{key}"]))
        return content

    def read_stream(self, file: IO[bytes]) -> Any:
        storages: dict[str, Storage] = {}
        first = self._load(file, storages)
        if not (isinstance(first, int) and first == _LEGACY_MAGIC):
            if storages:
                raise ValueError("the values of its tensors are in another file")
            return first
        _version, _system, content, keys = (self._load(file, storages) for _ in range(4))
        if set(keys) != set(storages):
            raise ValueError("the values of a tensor are missing")
        for key in keys:
            file.read(8)  # The length, which the pickle has stated already.
            storages[key].fill(file.read(storages[key].stored_bytes))
        return content

    def _load(self, file: IO[bytes], storages: dict[str, Storage], reserve: bool = True) -> Any:
        def storage(identifier: tuple[Any, ...]) -> Storage:
            kind, type_name, key, _device, length, *view = identifier
            if kind != "storage" or any(view):
                raise ValueError("it holds a whole module, or a view saved before PyTorch 0.4")
            if key not in storages:
                storages[key] = Storage(type_name, length)
                self._reserve(storages[key].stored_bytes if reserve else 0)
            return storages[key]

        return _Unpickler(file, self._find, storage).load()

    def _find(self, module: str, name: str) -> Any:
        module = {"__builtin__": "builtins"}.get(module, module).replace(
            "numpy._core", "numpy.core"
        )
        full_name = f"{module}.{name}"
        if full_name == "torch.storage._load_from_bytes":  # A tensor within a plain pickle.
            return lambda data: self.read_stream(io.BytesIO(data))
        if full_name in BUILDERS:
            # A new function each time, since a pickle can set attributes on whatever it is given.
            return lambda *arguments: BUILDERS[full_name](*arguments)
        if full_name in CLASSES:
            return CLASSES[full_name]
        if full_name in STORAGE_TYPES:
            return full_name
        if self._placeholders:
            return type("Placeholder", (Placeholder,), {"name": full_name})
        raise InputError(
            f"{self._path} holds an object of type {full_name}, which is not loaded because that "
            "could run code. Save it again with only tensors and plain Python values."
        )

    def _reserve(self, count: int) -> None:
        self._bytes_used += count
        if self._bytes_used > self._limit:
            raise InputError(
                f"{self._path} unpacks to more than data.limits.max_unpacked_bytes "
                f"({self._limit:,}). Raise that limit if the file is as it should be."
            )


class _Unpickler(pickle.Unpickler):
    def __init__(
        self, file: IO[bytes], find: Callable[[str, str], Any], storage: Callable[[Any], Storage]
    ) -> None:
        super().__init__(file, encoding="latin1")  # Python 2 kept the bytes of arrays in strings.
        self._find, self._storage = find, storage

    def find_class(self, module: str, name: str) -> Any:
        return self._find(module, name)

    def persistent_load(self, identifier: Any) -> Storage:
        return self._storage(identifier)
