"""The pinned tools that a build runs, and the cache folder that they and their results are kept in."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from horoball.errors import RefusedError, UnavailableError

SOURCE = Path(__file__).parent
LEAST_NODE = 20
PYODIDE_PLATFORM = ("--platform", "pyemscripten_2026_0_wasm32", "--python-version", "3.14")
"""The wheels that the Pyodide in package.json can load."""
_LONGEST_SECONDS = 900


def cached(name: str, inputs: Iterable[bytes], make: Callable[[Path], object]) -> Path:
    """Return the cache's folder for these inputs. If there is none, `make` fills one, which appears only when whole."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "horoball"
    folder = home / f"{name}-{digest_of_all(inputs)}"
    if folder.exists():
        return folder
    try:
        home.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=home, prefix=".draft-")
    except OSError as error:
        message = f"Cannot write the cache {home}: {error.strerror}. Set XDG_CACHE_HOME to another folder."
        raise RefusedError("NO_CACHE", message) from None
    with scratch:
        draft = Path(scratch.name) / name
        draft.mkdir()
        make(draft)
        try:
            draft.rename(folder)
        except OSError:
            if not folder.exists():  # Otherwise another build has just made the same.
                raise
    return folder


def digest_of_all(contents: Iterable[bytes]) -> str:
    """Return a short digest of a series of contents."""
    digests = b"".join(hashlib.sha256(content).digest() for content in contents)
    return hashlib.sha256(digests).hexdigest()[:16]


def node_packages() -> Path:
    """Return a folder whose node_modules holds exactly what the lock file names, installing that if need be."""
    manifests = [SOURCE / "package.json", SOURCE / "package-lock.json"]

    def install(folder: Path) -> None:
        for manifest in manifests:
            shutil.copyfile(manifest, folder / manifest.name)
        options = ["--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--fetch-retries=1"]
        _download("npm", [_program("npm"), "ci", *options], folder)

    version = _run([_program("node"), "--version"], SOURCE).stdout.strip()
    if int(version.removeprefix("v").partition(".")[0] or 0) < LEAST_NODE:
        raise RefusedError(
            "NO_NODE", f"The web build needs Node.js {LEAST_NODE} or newer, and found {version}."
        )
    return cached("node", [manifest.read_bytes() for manifest in manifests], install)


def wheels(pins: Path) -> list[Path]:
    """Return the wheels that a file pins by version and hash, downloading them if need be."""

    def download(folder: Path) -> None:
        options = ["--no-deps", "--require-hashes", "--only-binary=:all:", "--retries=1", *PYODIDE_PLATFORM]
        command = [sys.executable, "-m", "pip", "download", "--disable-pip-version-check", *options]
        _download("pip", [*command, "--requirement", str(pins)], folder)

    return sorted(cached("wheels", [pins.read_bytes()], download).glob("*.whl"))


def node(*arguments: str | Path, folder: Path) -> None:
    """Run Node.js in a folder, and raise BUILD_FAILED with its own words if it fails."""
    done = _run([_program("node"), *map(str, arguments)], folder)
    if done.returncode:
        raise RefusedError("BUILD_FAILED", f"The web build failed:\n{_last_lines(done.stdout + done.stderr)}")


def _program(name: str) -> str:
    if path := shutil.which(name):
        return path
    message = f"The web build needs Node.js {LEAST_NODE} or newer with npm, and `{name}` is not on PATH."
    raise RefusedError("NO_NODE", message)


def _download(tool: str, command: list[str], folder: Path) -> None:
    done = _run(command, folder)
    if done.returncode:
        message = (
            f"The first web build needs {tool} and the network, and {tool} could not fetch its packages:"
        )
        raise UnavailableError("DOWNLOAD_FAILED", f"{message}\n{_last_lines(done.stderr)}")


def _run(command: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=_LONGEST_SECONDS
        )
    except subprocess.TimeoutExpired:
        message = f"The web build gave up on {Path(command[0]).name} after {_LONGEST_SECONDS} s."
        raise UnavailableError("BUILD_TIMED_OUT", message) from None


def _last_lines(text: str) -> str:
    return "\n".join(text.strip().splitlines()[-20:])
