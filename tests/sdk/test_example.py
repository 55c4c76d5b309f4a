"""The example app, and `horoball phone join`, as their users run them."""

import io
import json
import runpy
from dataclasses import replace
from pathlib import Path

from horoball_sdk import Outcome
from horoball_sdk.testing import Goal
from tests.harness import COFFEE

EXAMPLE = Path(__file__).parents[2] / "examples/corner_shop.py"


def test_the_example_app_takes_a_person_from_consent_to_erasure(fake, tmp_path, monkeypatch, capsys):
    app = runpy.run_path(EXAMPLE)
    fake.add_experiment(["A free cup", "A free pot"], COFFEE, Goal("beans", ("Coffee",)), coupon_code="CUP")
    fake.open_round()
    with fake.profile(tmp_path / "shop.db") as profile:
        shop = app["CornerShop"](profile, fake.code)
        job = app["BackgroundSync"](profile, fake.code)

        def screen(line):
            shop.onecmd(line)
            return capsys.readouterr().out

        assert "not consented" in screen("like Espresso")
        monkeypatch.setattr("sys.stdin", io.StringIO("y\n" * 4))
        screen("join")
        screen("like Espresso")
        assert "[x] Food > Coffee > Espresso" in screen("interests")
        assert "Diabetes" not in screen("interests")
        assert "You like Espresso." in screen("offers")
        assert "Code: CUP" in screen("take 1")
        screen("buy Filter")
        assert fake.vectors == {}
        fake.open_results()
        assert (job.sync_once() > 3_600, [vector.any() for vector in fake.vectors.values()]) == (
            True,
            [True, True],
        )
        fake.clock.advance(days=2)
        assert screen("offers") == "No new offers: catalog expired.\n"
        assert "1. Sponsor: A free" in screen("wallet")
        assert [action["amount_minor"] for action in json.loads(screen("export"))["actions"]] == [350]
        assert "will be told" in screen("erase")
        monkeypatch.setattr("sys.stdin", io.StringIO("wallet\nquit\n"))
        app["run"](profile, fake.code)  # Its job syncs once in the background.
        assert ("Your wallet is empty." in capsys.readouterr().out, fake.phones) == (True, 0)


def test_a_phone_joins_with_an_operators_file_and_a_code(world, horoball, refused, tmp_path):
    home = tmp_path / "phone"
    app_file = world.deployment.app_file
    with refused("BAD_CODE", field="code"):
        horoball("phone", "join", app_file, "--yes", "--home", home)
    assert not home.exists()
    first, second = world.codes(2)
    horoball("phone", "join", app_file, "--code", first, "--yes", "--home", home)
    assert world.open_profile("phone/profile").sync().outcome is Outcome.SYNCED
    with refused("UNKNOWN_CATEGORY"):
        horoball("phone", "like", "Cofee", "--home", home)
    with refused("ALREADY_ENROLLED"):
        horoball("phone", "join", app_file, "--code", second, "--yes", "--home", home)
    (tmp_path / "other.json").write_text(replace(world.app, deployment="other").to_json())
    with refused("WRONG_DEPLOYMENT"):
        horoball("phone", "join", tmp_path / "other.json", "--code", second, "--yes", "--home", home)
    horoball("phone", "schema", tmp_path / "schema.bin", "--home", home)
    assert world.open_profile("new", first_schema=tmp_path / "schema.bin").schema().taxonomy.find("Tea")
    assert horoball("phone", "wallet", "--home", home) == "Your wallet is empty.\n"
