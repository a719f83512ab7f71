"""The header of a GGUF file on the hub, fetched by ranges of bytes so that its weights are not."""

from pathlib import Path
from urllib.parse import quote

from tokenserve.base.atomic_files import replacing
from tokenserve.catalog.downloads import cache_folder
from tokenserve.catalog.network import TIMEOUTS
from tokenserve.errors import VocabularyUnavailable
from tokenserve.formats.gguf.header import Header


def kept_header(repository: str, revision: str, name: str) -> Path | None:
    """`revision` is a commit, or a branch that was fetched before."""
    folder = _folder_of(repository)
    pointer = folder / "refs" / quote(revision, safe="")
    path = folder / (pointer.read_text() if pointer.is_file() else revision) / name
    return path if path.is_file() else None


def kept_name(repository: str, revision: str, folder: str) -> str | None:
    """The name of a GGUF file in this folder of the repository whose header was fetched before."""
    names = (path.name for path in _folder_of(repository).glob(f"*/{folder}*.gguf"))
    return next((name for name in sorted(names) if kept_header(repository, revision, folder + name)), None)


def fetch_header(repository: str, revision: str, name: str) -> Path:
    """It is kept in a folder that is named after its commit. The hub client's errors are the caller's to word."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    commit = get_hf_file_metadata(hf_hub_url(repository, name, revision=revision)).commit_hash or revision
    path = _folder_of(repository) / quote(commit, safe="") / name
    if not path.is_file():
        header = Header(_Ranges(hf_hub_url(repository, name, revision=commit)).read).with_tensor_list()
        with replacing(path) as draft:
            draft.write_bytes(header)
    with replacing(_folder_of(repository) / "refs" / quote(revision, safe="")) as draft:
        draft.write_text(path.parents[name.count("/")].name)
    return path


def _folder_of(repository: str) -> Path:
    return cache_folder() / "gguf-headers" / quote(repository, safe="")


class _Ranges:
    def __init__(self, url: str) -> None:
        self._url, self._at = url, 0

    def read(self, size: int) -> bytes:
        from huggingface_hub import get_session
        from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

        # The client drops the token when it follows a redirect to another host.
        headers = build_hf_headers() | {
            "range": f"bytes={self._at}-{self._at + size - 1}",
            "accept-encoding": "identity",
        }
        data = bytearray()
        with get_session().stream("GET", self._url, headers=headers, timeout=TIMEOUTS, follow_redirects=True) as reply:
            if reply.status_code not in (200, 206, 416):
                raise VocabularyUnavailable(f"the hub answered {reply.status_code}")
            # A server that takes no ranges sends the whole file, so the reply is dropped once it has gone far enough.
            skipped = self._at if reply.status_code == 200 else 0
            for block in reply.iter_bytes() if reply.status_code != 416 else ():
                data += block
                if len(data) >= skipped + size:
                    break
        self._at += len(taken := bytes(data[skipped : skipped + size]))
        return taken
