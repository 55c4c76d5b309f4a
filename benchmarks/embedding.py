"""Time `horoball embed` against gensim's PoincareModel, and as the taxonomy grows.

    python benchmarks/embedding.py TAXONOMY [--peer-python PYTHON_WITH_GENSIM]

Each figure is of a whole process on one thread, so it includes imports, reading and writing.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball_readers.taxonomies import read_taxonomy

SIZES = (2_500, 5_000, 10_000, 20_000)
CHILDREN = 12
ONE_THREAD = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
PEER_SETTINGS = {"gensim": {}, "gensim, as in the paper": {"negative": 20, "burn_in": 0}}
PEER = """
import json, sys
import numpy as np
from gensim.models.poincare import PoincareModel

count, links, settings = json.load(open(sys.argv[1]))
model = PoincareModel(links, size=16, seed=0, **settings)
model.train(epochs=50)
points = [model.kv[str(node)] if str(node) in model.kv else np.zeros(16) for node in range(count)]
np.savez(sys.argv[2], points=points)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("taxonomy", type=Path)
    parser.add_argument("--peer-python", type=Path, help="An interpreter that can import gensim.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        taxonomy = read_taxonomy(arguments.taxonomy).taxonomy
        runs = [ours(arguments.taxonomy, folder / "ours.npz")]
        if arguments.peer_python:
            runs += [peer(label, arguments.peer_python, taxonomy, folder) for label in PEER_SETTINGS]
        runs += [ours(full_tree(size, folder), folder / f"{size}.npz") for size in SIZES]

        # This import loads torch, so it comes last: a child's peak memory starts from its parent's.
        from horoball_simulator.evaluation.hierarchy import ranks

        for figures, embedded, out in runs:
            points = np.load(out)["points"]
            found = ranks(embedded, points, embedded.lineage[:, 1:])
            shape = {"categories": len(embedded), "dimensions": points.shape[1]}
            print(json.dumps({**figures, **shape, "map": found and round(found.map, 4)}))


Run = tuple[dict[str, object], Taxonomy, Path]
"""The result of an embedding run: its measured costs, the taxonomy that it embedded, and the file of its points."""


def ours(source: Path, out: Path) -> Run:
    """Embed a taxonomy file with `horoball embed`, and measure the process."""
    figures = measure("horoball", Path(sys.executable).with_name("horoball"), "embed", source, "--out", out)
    return figures, read_taxonomy(source).taxonomy, out


def peer(label: str, python: Path, taxonomy: Taxonomy, folder: Path) -> Run:
    """Embed a taxonomy with gensim's PoincareModel, and measure the process."""
    links = [(str(row[0]), str(above)) for row in taxonomy.lineage for above in row[1:] if above != NO_PARENT]
    (folder / "links.json").write_text(json.dumps([len(taxonomy), links, PEER_SETTINGS[label]]))
    out = folder / f"{label}.npz"
    return measure(label, python, "-c", PEER, folder / "links.json", out), taxonomy, out


def full_tree(size: int, folder: Path) -> Path:
    """Write a taxonomy in which every inner category has CHILDREN children."""
    rows = (f"{node},c{node},{node // CHILDREN - 1 if node >= CHILDREN else ''}\n" for node in range(size))
    (folder / f"{size}.csv").write_text("id,name,parent_id\n" + "".join(rows))
    return folder / f"{size}.csv"


def measure(name: str, *command: str | Path) -> dict[str, object]:
    """Run a command on one thread, and return its CPU seconds and its peak memory."""
    with subprocess.Popen(command, env=ONE_THREAD, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed.")
    peak_mib = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {
        "name": name,
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_mib": round(peak_mib),
    }


if __name__ == "__main__":
    main()
