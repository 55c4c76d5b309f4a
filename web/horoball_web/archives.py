"""The Python that a browser downloads: Pyodide, and archives of bytecode for the SDK and its libraries."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZipFile

from horoball_web import toolchain

RUNTIME = toolchain.SOURCE / "runtime"
PACKAGES = ("horoball", "horoball_readers", "horoball_sdk")
_PYODIDE_FILES = ("pyodide.asm.mjs", "pyodide.asm.wasm", "pyodide-lock.json")
_UNUSED = re.compile(
    r"""
      \.(pyi|pyc|pxd|pyx|po|proto|h|c|a)$ | /tests/ | _tests\.cpython | \.dist-info/(RECORD|WHEEL)$
    | ^numpy/(f2py|testing|_pyinstaller)/ | ^google/(api|cloud|gapic|logging|longrunning|type)/
    | ^(_pyrepl|multiprocessing|wsgiref|xmlrpc)/ | ^(pdb|doctest|imaplib|smtplib|mailbox|pickletools)\.py$
    """,
    re.VERBOSE,
)
"""The files that no phone runs. The libraries' licences stay."""


def write_python(out: Path, packages: Path) -> None:
    """Write Pyodide and all the archives into a folder. `packages` is the folder that holds node_modules."""
    pyodide = packages / "node_modules/pyodide"
    for name in _PYODIDE_FILES:
        shutil.copyfile(pyodide / name, out / name)
    recipe = [packages.name.encode(), _UNUSED.pattern.encode(), (RUNTIME / "precompile.py").read_bytes()]
    pins = sorted(RUNTIME.glob("*.txt"))
    sdk = dict(_sdk_files())

    def make_libraries(folder: Path) -> None:
        archives = {path.stem: _files_in(toolchain.wheels(path)) for path in pins}
        archives["python_stdlib"] = _files_in([pyodide / "python_stdlib.zip"])
        _precompile(archives, folder, packages)

    def make_sdk(folder: Path) -> None:
        _precompile({"sdk": sdk}, folder, packages)

    for folder in (
        toolchain.cached("libraries", [*recipe, *(path.read_bytes() for path in pins)], make_libraries),
        toolchain.cached("sdk", [*recipe, *(name.encode() for name in sdk), *sdk.values()], make_sdk),
    ):
        for archive in folder.iterdir():
            shutil.copyfile(archive, out / archive.name)


def _sdk_files() -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each file of the installed SDK."""
    for package in PACKAGES:
        spec = find_spec(package)
        assert spec is not None
        assert spec.origin is not None
        folder = Path(spec.origin).parent
        for path in sorted(folder.rglob("*")):
            name = path.relative_to(folder.parent).as_posix()
            if path.is_file() and not _UNUSED.search(name):
                yield name, path.read_bytes()


def _files_in(archives: list[Path]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for archive in archives:
        with ZipFile(archive) as opened:
            names = (
                name for name in opened.namelist() if not name.endswith("/") and not _UNUSED.search(name)
            )
            files |= {name: opened.read(name) for name in names}
    return files


def _precompile(archives: Mapping[str, Mapping[str, bytes]], folder: Path, packages: Path) -> None:
    """Write each set of files into a folder as NAME.zip, with bytecode in place of its source."""
    for archive, files in archives.items():
        with ZipFile(folder / f"{archive}.zip", "w") as opened:
            for name, content in files.items():
                opened.writestr(name, content)
    with tempfile.TemporaryDirectory(dir=packages) as scripts:  # There, Node finds Pyodide.
        for script in ("precompile.mjs", "precompile.py"):
            shutil.copyfile(RUNTIME / script, Path(scripts) / script)
        toolchain.node("precompile.mjs", folder, folder=Path(scripts))
