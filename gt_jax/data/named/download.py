"""Downloads a file. A broken transfer goes on where it stopped, in this run or the next."""

import http.client
import time
import urllib.error
import urllib.request
import zipfile
from http import HTTPStatus
from pathlib import Path
from typing import Any

from gt_jax.console import progress_bar, say
from gt_jax.data.config import Limits
from gt_jax.errors import InputError

# Seconds to wait before each further attempt. An attempt that gets further starts the count anew.
RETRY_WAITS = (1, 2, 4)

_TIMEOUT_SECONDS = 30
_BLOCK_BYTES = 2**18
_WORTH_RETRYING = (
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE,
    HTTPStatus.TOO_MANY_REQUESTS,
)


class DownloadFailed(Exception):
    """Why the file could not be fetched. The caller says where to put it by hand."""


def download(url: str, path: Path, limits: Limits) -> None:
    """`path` appears only once it is whole. The caller keeps other runs out with a lock."""
    say(f"Downloading {url}")
    partial = _Partial(path)
    failures, furthest = 0, partial.size()
    while True:
        try:
            _transfer(url, partial, limits)
            partial.finish()
            return
        except (OSError, http.client.HTTPException) as error:
            status = error.code if isinstance(error, urllib.error.HTTPError) else None
            if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                partial.discard()
            if partial.size() > furthest:
                failures, furthest = 0, partial.size()
            hopeless = status is not None and status < 500 and status not in _WORTH_RETRYING
            if hopeless or failures == len(RETRY_WAITS):
                reason = error if status else getattr(error, "reason", error)
                raise DownloadFailed(str(reason)) from error
        time.sleep(RETRY_WAITS[failures])
        failures += 1


class _Partial:
    """The bytes so far, and the server's mark of the version that they belong to."""

    def __init__(self, target: Path) -> None:
        self.target = target
        self.path = target.with_name(f"{target.name}.partial")
        self.version = target.with_name(f"{target.name}.version")

    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def resume_headers(self) -> dict[str, str]:
        # Without a version, the rest of a newer file could be joined to the start of an older one.
        version = self.version.read_text(encoding="utf-8") if self.version.exists() else ""
        if not version or not self.size():
            return {}
        return {"Range": f"bytes={self.size()}-", "If-Range": version}

    def start(self, headers: Any) -> None:
        self.path.write_bytes(b"")
        version = headers["ETag"] or headers["Last-Modified"] or ""
        self.version.write_text(version, encoding="utf-8")

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        self.version.unlink(missing_ok=True)

    def finish(self) -> None:
        # A server that states no length gives no other sign that it stopped early.
        if self.target.suffix == ".zip" and not zipfile.is_zipfile(self.path):
            self.discard()
            raise ConnectionError("what arrived is not a whole zip file")
        self.path.replace(self.target)
        self.discard()


def _transfer(url: str, partial: _Partial, limits: Limits) -> None:
    request = urllib.request.Request(
        url, headers={"User-Agent": "gt-jax"} | partial.resume_headers()
    )
    with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
        if response.headers.get_content_type() == "text/html":
            raise DownloadFailed("the server sent a web page, perhaps a proxy's sign-in page")
        if response.status != HTTPStatus.PARTIAL_CONTENT:
            partial.start(response.headers)
        elif not response.headers.get("Content-Range", "").startswith(f"bytes {partial.size()}-"):
            partial.discard()
            raise ConnectionError("the server resumed at the wrong place")
        done = partial.size()
        total = None if response.length is None else done + response.length
        bar = progress_bar(partial.target.name, total, unit="bytes", done=done)
        with bar as advance, partial.path.open("ab") as file:
            while block := response.read1(_BLOCK_BYTES):
                done += len(block)
                if max(done, total or 0) > limits.max_unpacked_bytes:
                    raise InputError(
                        f"{url} is larger than data.limits.max_unpacked_bytes "
                        f"({limits.max_unpacked_bytes:,}). Raise that limit to download it."
                    )
                file.write(block)
                advance(len(block))
    if total is not None and done < total:
        raise ConnectionError(f"the transfer broke off after {done:,} of {total:,} bytes")
