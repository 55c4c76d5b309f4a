import json

import numpy as np
import pytest
import typer

from horoball_cli.commands.simulate import evaluate
from horoball_simulator.populations.population import Population, Record, write_population
from tests.tastes import SCHEMA, people


@pytest.fixture
def folder(tmp_path):
    ids = np.array(SCHEMA.taxonomy.ids)
    records = tuple(Record(f"p{at}", tuple(ids[person.likes])) for at, person in enumerate(people(150)))
    write_population(Population(SCHEMA, records), tmp_path / "shop")
    return tmp_path / "shop"


def test_embed_writes_a_point_for_each_id_under_the_very_name_given(folder, tmp_path, horoball):
    horoball("embed", folder / "taxonomy.csv", "--out", tmp_path / "points", "--dimensions", 3)
    with np.load(tmp_path / "points") as saved:
        assert sorted(saved["ids"]) == sorted(SCHEMA.taxonomy.ids)
        assert saved["points"].shape == (len(SCHEMA.taxonomy), 3)


def test_a_refused_embedding_leaves_no_file(folder, tmp_path, horoball):
    with pytest.raises(typer.BadParameter):
        horoball("embed", folder / "taxonomy.csv", "--out", tmp_path / "points.npz", "--dimensions", 1)
    assert list(tmp_path.iterdir()) == [folder]


def test_evaluate_writes_the_figures_that_it_prints(folder, tmp_path, capsys):
    evaluate(folder, tmp_path / "out", quick=True)
    figures = json.loads((tmp_path / "out/report.json").read_text())
    shown = f"{figures['quality']['Horoball']['hr10']:.3f}"
    assert shown in capsys.readouterr().out
    assert shown in (tmp_path / "out/report.html").read_text()
