"""Downloads that resume."""

from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from mocap.errors import InputError
from mocap.util.progress import Progress

_TIMEOUT_S = 60
_BLOCK_BYTES = 1 << 20


def download(url: str, path: Path, progress: Progress, if_absent: str) -> bool:
    """Fetch a file unless it is there, and say whether it was fetched. An interrupted one is resumed.

    `if_absent` is the remedy where the server has no such file.
    """
    if not url.startswith(("http://", "https://")):
        raise InputError(f"{url}: is no web address. Give a server that begins with http:// or https://.")
    if path.is_file() and path.stat().st_size:
        return False
    partial = path.with_name(f".{path.name}.part")
    try:
        _transfer(url, partial, progress)
        partial.replace(path)
    except HTTPError as error:
        if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE and partial.exists():
            partial.unlink()
            return download(url, path, progress, if_absent)
        remedy = if_absent if error.code == HTTPStatus.NOT_FOUND else "Try again later."
        raise InputError(f"{url}: the server answers {error.code} {error.reason}. {remedy}") from None
    except (OSError, HTTPException, ValueError) as error:
        reason = getattr(error, "reason", error)
        raise InputError(f"{url}: cannot be fetched to {path} ({reason}). Run this again to resume.") from None
    return True


def _transfer(url: str, partial: Path, progress: Progress) -> None:
    done = partial.stat().st_size if partial.exists() else 0
    with urlopen(Request(url, headers={"Range": f"bytes={done}-"} if done else {}), timeout=_TIMEOUT_S) as response:
        if response.headers.get_content_type() == "text/html":
            raise ValueError("the server sent a web page in its place")
        done = done if response.status == HTTPStatus.PARTIAL_CONTENT else 0
        total = None if response.length is None else done + response.length
        partial.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("ab" if done else "wb") as file:
            while block := response.read(_BLOCK_BYTES):
                done += file.write(block)
                progress(done, total)
    if total is not None and done < total:
        raise ValueError(f"the connection closed after {done} of {total} bytes")
