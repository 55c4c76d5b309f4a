"""Replace the source in each archive of a folder with bytecode, so that a phone compiles nothing when it starts."""

import importlib.util
import io
import marshal
import warnings
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

HEADER = importlib.util.MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)
"""The start of a bytecode file that Python never compares with its source (PEP 552)."""


def precompile(archive: Path) -> None:
    """Rewrite one archive. Its entries carry no date, so the same source gives the same bytes."""
    compiled = io.BytesIO()
    with ZipFile(io.BytesIO(archive.read_bytes())) as source, ZipFile(compiled, "w") as target:
        for name in sorted(source.namelist()):
            content = source.read(name)
            if name.endswith(".py"):
                code = compile(content, name, "exec", dont_inherit=True)
                target.writestr(ZipInfo(f"{name}c"), HEADER + marshal.dumps(code), ZIP_DEFLATED, 9)
            else:
                target.writestr(ZipInfo(name), content, ZIP_DEFLATED, 9)
    archive.write_bytes(compiled.getvalue())


if __name__ == "__main__":
    warnings.simplefilter("ignore", SyntaxWarning)
    for path in Path("/archives").glob("*.zip"):
        precompile(path)
