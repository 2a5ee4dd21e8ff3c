"""Writing files: all or none, and never over a file that twomeans did not write.

Each output directory holds a manifest in the format of ``sha256sum``. A file may be replaced only
while its content has a digest that the manifest lists for it. During a write the manifest lists
both the old and the new digests, so a rerun succeeds even after the process was killed.
"""

import hashlib
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath

if sys.platform != "win32":
    import fcntl

MANIFEST_NAME = ".twomeans.sha256"
_TERMINATION_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]

# Pairs of a file's name and a digest.
type _Manifest = set[tuple[str, str]]
# A file's name and its new content, or None to delete it.
type Change = tuple[str, bytes | None]


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read_manifest(directory: Path) -> _Manifest:
    path = directory / MANIFEST_NAME
    lines = os.fsdecode(path.read_bytes()).splitlines() if path.is_file() else []
    return {(name, digest) for digest, _, name in (line.partition("  ") for line in lines) if name}


def _format_manifest(manifest: _Manifest) -> bytes:
    return os.fsencode("".join(f"{digest}  {name}\n" for name, digest in sorted(manifest)))


def _is_unedited_output(directory: Path, name: str, manifest: _Manifest) -> bool:
    path = directory / name
    return path.is_file() and (name, _compute_digest(path.read_bytes())) in manifest


@contextmanager
def _translate_os_error(directory: Path, name: str = "") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ValueError(
            f"cannot write {name}{' ' * bool(name)}in {directory}: {error.strerror}"
        ) from None


def check_writable(directory: Path, names: Iterable[str] = ()) -> None:
    """Raise now, before any long computation, what ``write_files`` would raise."""
    directory = directory.expanduser()
    with _translate_os_error(directory):
        ancestors = (directory, *directory.absolute().parents)
        tempfile.TemporaryFile(dir=next(filter(os.path.lexists, ancestors))).close()
        manifest = _read_manifest(directory)
        for name in names:
            path = directory / name
            if os.path.lexists(path) and not _is_unedited_output(directory, name, manifest):
                raise ValueError(
                    f"{path} exists, and twomeans did not write it or it has been edited since; "
                    "move it away or choose another --out"
                )


@contextmanager
def _defer_termination() -> Iterator[None]:
    """Deliver Ctrl-C and other requests to terminate only after the block."""
    received: list[int] = []
    try:
        with ExitStack() as handlers:
            if threading.current_thread() is threading.main_thread():
                for number in _TERMINATION_SIGNALS:
                    previous = signal.signal(number, lambda number, _: received.append(number))
                    handlers.callback(signal.signal, number, previous or signal.SIG_DFL)
            yield
    finally:
        for number in received:
            signal.raise_signal(number)


def _remove_if_empty(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()


def _create_directories(directory: Path, rollback: ExitStack) -> None:
    for path in reversed([directory, *directory.parents]):
        if not path.is_dir():
            path.mkdir(exist_ok=True)
            rollback.callback(_remove_if_empty, path)


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Serialise commands that share a manifest, where the file system has advisory locks."""
    with ExitStack() as cleanup:
        if sys.platform != "win32":
            with suppress(OSError):
                descriptor = os.open(directory, os.O_RDONLY)
                cleanup.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _restore_files(backups: list[tuple[Path, Path]]) -> None:
    """Stop at the first failure, so that the manifest still lists the files that remain."""
    with suppress(OSError):
        for target, backup in reversed(backups):
            if backup.exists():
                backup.replace(target)
            else:
                target.unlink()


def apply_changes(directory: Path, changes: Iterable[Change]) -> None:
    """Apply the changes in order to an existing directory. If one fails, undo the others."""
    with (
        _defer_termination(),
        _translate_os_error(directory),
        tempfile.TemporaryDirectory(
            prefix=".twomeans-", dir=directory, ignore_cleanup_errors=True
        ) as staging,
        ExitStack() as directory_rollback,
        ExitStack() as rollback,
    ):
        backups: list[tuple[Path, Path]] = []
        rollback.callback(_restore_files, backups)
        for index, (name, content) in enumerate(changes):
            target = directory / name
            staged, backup = Path(staging, f"{index}.new"), Path(staging, f"{index}.old")
            with _translate_os_error(directory, name):
                previous = target.read_bytes() if target.exists() else None
                if content == previous:
                    continue
                if previous is not None:
                    # A copy, so that the target and above all the manifest is never missing.
                    backup.write_bytes(previous)
                if content is None:
                    target.unlink()
                else:
                    _create_directories(target.parent, directory_rollback)
                    staged.write_bytes(content)
                    staged.replace(target)
            backups.append((target, backup))
        rollback.pop_all()
        directory_rollback.pop_all()


def write_files(
    directory: Path, files: Mapping[str, str | bytes], *, superseded: Collection[str] = ()
) -> list[Path]:
    """Write files, named relative to ``directory``, and return their paths. Text is UTF-8.

    Unedited files of earlier runs that match a glob pattern in ``superseded`` are deleted.
    """
    directory = directory.expanduser()
    contents: dict[str, bytes | None] = {
        name: content.encode() if isinstance(content, str) else content
        for name, content in files.items()
    }
    added = {(name, _compute_digest(data or b"")) for name, data in contents.items()}
    with _defer_termination(), _translate_os_error(directory), ExitStack() as rollback:
        _create_directories(directory, rollback)
        with _lock_directory(directory):
            check_writable(directory, files)
            previous = _read_manifest(directory)
            for name, _ in sorted(previous):
                path = PurePosixPath(name)
                is_inside = not path.is_absolute() and ".." not in path.parts
                is_superseded = is_inside and any(map(path.full_match, superseded))
                if is_superseded and _is_unedited_output(directory, name, previous):
                    contents.setdefault(name, None)
            retained = {(name, digest) for name, digest in previous if name not in contents}
            apply_changes(
                directory,
                [
                    (MANIFEST_NAME, _format_manifest(previous | added)),
                    *contents.items(),
                    (MANIFEST_NAME, _format_manifest(retained | added)),
                ],
            )
        rollback.pop_all()
    return [directory / name for name in files]


def write_file(path: Path, content: str | bytes) -> None:
    write_files(path.parent, {path.name: content})
