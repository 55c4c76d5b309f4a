"""`horoball embed`: placing a taxonomy's categories in the Poincare ball, outside any deployment."""

from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from horoball import limits
from horoball.files import replacing
from horoball_cli import options
from horoball_cli.file_options import TableOptions
from horoball_cli.render.terminal import progress, say, warn
from horoball_readers.taxonomies import read_taxonomy


@options.grouped
def embed(
    taxonomy: Annotated[Path, Argument(metavar="TAXONOMY", help="A taxonomy file in any supported format.")],
    out: Annotated[Path, Option(help="The .npz file to write: ids and points.")],
    dimensions: Annotated[
        int, Option(min=2, max=limits.MAX_DIMENSIONS, help="The number of coordinates of each point.")
    ] = 32,
    reading: TableOptions = TableOptions(),
) -> None:
    found = read_taxonomy(taxonomy, reading.read())
    for note in found.notes:
        warn(note)
    with replacing(out) as draft, draft.open("wb") as file, progress("Embedding", None):
        from horoball_server.learning.item_model.embedding import embed_taxonomy

        np.savez(file, ids=np.array(found.taxonomy.ids), points=embed_taxonomy(found.taxonomy, dimensions))
    say(f"Wrote {len(found.taxonomy):,} points in {dimensions} dimensions to {out}.")
