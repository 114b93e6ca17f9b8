"""Unpacks a zip file that came from someone else."""

import shutil
import stat
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from gt_jax.data.config import Limits
from gt_jax.errors import InputError


def unpack(path: Path, folder: Path, limits: Limits) -> None:
    """Writes the plain files of the archive into `folder`, once all its entries have passed."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            # zipfile never gives more than an entry's stated size, so the sum can be trusted.
            if sum(member.file_size for member in members) > limits.max_unpacked_bytes:
                raise InputError(
                    f"{path} unpacks to more than data.limits.max_unpacked_bytes "
                    f"({limits.max_unpacked_bytes:,}). Raise that limit if the file is as it "
                    "should be."
                )
            targets = [folder.joinpath(*_safe_parts(path, member)) for member in members]
            for member, target in zip(members, targets, strict=True):
                if not member.is_dir() and "__MACOSX" not in target.parts:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with archive.open(member) as source, target.open("wb") as copy:
                        shutil.copyfileobj(source, copy)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"{path} is cut short or damaged ({error}). Delete it, and it is downloaded anew."
        ) from error


def _safe_parts(path: Path, member: zipfile.ZipInfo) -> tuple[str, ...]:
    name = PureWindowsPath(member.filename)  # Knows both kinds of slash, and drive letters.
    if name.anchor or ".." in name.parts:
        fault = "would be written outside its folder"
    elif stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        fault = "is a link or a device"
    else:
        return name.parts
    raise InputError(
        f"{path} is not safe to unpack: {member.filename!r} {fault}. Delete it, and get the data "
        "set from its makers."
    )
