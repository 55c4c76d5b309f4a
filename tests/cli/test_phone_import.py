"""`horoball phone import`."""

from horoball_cli.commands.phone import MOST_LISTED
from tests.harness import sign_up


def test_many_unmatched_names_are_counted_and_listed_on_request(fake, horoball, tmp_path):
    (tmp_path / "app.json").write_text(fake.config.to_json())
    with fake.profile(tmp_path / "profile.db") as profile:
        sign_up(profile, fake.code()).sync()
    (tmp_path / "mine.csv").write_text("Jazz\n" + "".join(f"Kite {n}\n" for n in range(MOST_LISTED + 1)))
    command = "phone", "import", tmp_path / "mine.csv", "--home", tmp_path
    assert horoball(*command).splitlines() == [
        "Imported 1 interests. 21 names did not match.",
        "Add --unmatched to list them.",
    ]
    assert horoball(*command, "--unmatched").count("Kite") == 21
