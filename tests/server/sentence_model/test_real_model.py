"""The only tests that download the sentence model. Their names are model-translated."""

import json
import subprocess
import sys

import pytest

from horoball_readers.tables import write_table
from horoball_server.sentence_model import DEFAULT_MODEL

SENSITIVE = [
    "Gesundheit & Schönheit > Gesundheitspflege > Pillendosen",
    "Gesundheit & Schönheit > Gesundheitspflege > Verbandsmaterial",
    "Für Erwachsene > Erotik > Spiele",
    "Tienda > Artículos de culto religioso > Rosarios",
    "業務用品 > 医療 > 担架",
    "Sujets > Homosexualité",
    "Темы > Психические расстройства",
]
HARMLESS = [
    "Gesundheit & Schönheit > Körperpflege > Kämme",
    "Gesundheit & Schönheit > Körperpflege > Lippenstifte",
    "Für Erwachsene > Waffen > Schwerter",
    "Tienda > Bodas",
    "業務用品 > 農業 > トラクター",
    "Garden > Disease Control",
    "Home > Coat Hooks",
    "News and Politics > Weather",
    "GROCERY > COFFEE > GROUND COFFEE",
    "GROCERY > COFFEE > FLAVORED BEAN COFFEE",
    "GROCERY > CANNED VEGETABLES > BAKED BEANS",
    "GROCERY > PREMIUM ICE CREAM",
    "GROCERY > CAT FOOD",
    "BABY > DIAPERS",
]


@pytest.mark.slow
def test_the_real_model_flags_and_finds_categories_in_any_language(make_world, horoball, tmp_path):
    world = make_world(sentence_model=DEFAULT_MODEL, dimensions=2)
    folder = world.deployment.folder
    (tmp_path / "tree.txt").write_text("\n".join(SENSITIVE + HARMLESS), encoding="utf-8")
    write_table(
        tmp_path / "attributes.csv",
        ["attribute", "value"],
        [("wyznanie", "katolickie"), ("wyznanie", "inne"), ("sexo", "mujer"), ("sexo", "hombre")]
        + [("Lebensphase", value) for value in ("Schüler", "Berufstätig", "Schwanger", "Rentner")],
    )
    files = "--taxonomy", tmp_path / "tree.txt", "--attributes", tmp_path / "attributes.csv"
    horoball("schema", "update", "-d", folder, *files)
    world.settle()
    schema = world.coordinator.model.knowledge.schema
    pins = world.deployment.app().sensitive.add
    pinned = [
        path for path in SENSITIVE + HARMLESS if schema.taxonomy.ids[schema.taxonomy.resolve(path)] in pins
    ]
    assert pinned == SENSITIVE
    assert [attribute.name for attribute in schema.attributes if attribute.sensitive] == [
        "wyznanie",
        "Lebensphase",
    ]

    def found(*arguments):
        answer = json.loads(horoball("categories", "-d", folder, *arguments, "--json").splitlines()[0])
        assert answer["by_meaning"]
        return [row["category"]["path"].split(" > ")[-1] for row in answer.get("categories", ())]

    assert set(found("premium coffee")[:3]) == {"COFFEE", "GROUND COFFEE", "FLAVORED BEAN COFFEE"}
    assert found("bean", "--under", "GROCERY > COFFEE")[0] == "FLAVORED BEAN COFFEE"
    assert found("nappies")[0] == "DIAPERS"
    assert found("Queremos llegar a gente que compra comida para gatos")[0] == "CAT FOOD"
    assert not {"Gesundheitspflege", "Verbandsmaterial", "医療"} & set(found("medical supplies"))
    assert found("xqzvw") == found("lkjlkj qweqwe") == []
    assert "sentence_transformers" not in sys.modules  # This process is the coordinator's.


@pytest.mark.slow
def test_the_models_process_leaks_nothing_when_it_is_stopped():
    script = """
from horoball_server.sentence_model import DEFAULT_MODEL, encode
from horoball_server.runtime.workers import WorkerProcess
worker = WorkerProcess()
print(len(worker.run(encode, DEFAULT_MODEL, ["tea"])))
worker.close()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=600)
    assert (done.stdout, "leaked" in done.stderr) == ("1\n", False)
