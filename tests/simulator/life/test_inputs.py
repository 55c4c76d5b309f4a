import json

import pytest

from horoball.errors import InvalidError
from horoball.offers.audience import Audience, Bought
from horoball_simulator.life.people import Behaviour, Truth
from horoball_simulator.life.script import NEVER, Stay, read_script
from horoball_simulator.populations.population import read_population

HEADER = "person_id,first_day,last_day,online\n"
CAMPAIGN = {"title": "Cup", "audience": {}, "start_day": 1, "days": 2}
CAMPAIGN |= {"price_minor": 5, "budget_minor": 50, "accept_rate": 0.5}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "taxonomy.csv").write_text("id,name,parent_id\nfood,Food,\ntea,Tea,food\njam,Jam,food\n")
    (tmp_path / "interests.csv").write_text(
        "person_id,category_id,value,day\nann,tea,1,5\nann,tea,1,2\nann,food,-1,4\nbob,jam,1,\n"
    )
    return tmp_path


def test_without_presence_everyone_is_there_every_day(folder):
    assert read_script(folder).stays == (Stay(0, NEVER, 1), Stay(0, NEVER, 1))


def test_presence_is_read_as_a_spreadsheet_saves_it(folder):
    (folder / "presence.csv").write_text(HEADER.replace(",", ";") + "bob;1;3,0;0,25\nann;0;;50%\n")
    assert read_script(folder).stays == (Stay(0, NEVER, 0.5), Stay(1, 3, 0.25))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("cat,0,,1", "line 3: .* 'cat'"),
        ("ann,0,,1", "line 3: 'ann' is already listed on line 2"),
        ("bob,3,2,1", r"line 3: last_day \(2\) is before"),
        ("bob,0,,1.5", "line 3: online must be"),
        ("bob,0,,", "line 3: online must be"),
        ("bob,-1,,1", "line 3: first_day must be"),
        ("bob,1.000,,1", "line 3: first_day must be"),
        ("", "it leaves out 'bob'"),
    ],
)
def test_bad_presence_is_refused(folder, row, cause):
    (folder / "presence.csv").write_text(f"{HEADER}ann,0,,1\n{row}\n")
    with pytest.raises(InvalidError, match=f"presence.csv.*{cause}"):
        read_script(folder)


def test_a_bad_day_matters_only_to_a_life(folder):
    (folder / "interests.csv").write_text("person_id,category_id,value,day\nann,tea,1,Monday\n")
    assert len(read_population(folder)) == 1
    with pytest.raises(InvalidError, match="line 2: day must be"):
        read_script(folder)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (json.dumps(CAMPAIGN | {"price": 1}), "unknown key 'price'"),
        (json.dumps(CAMPAIGN)[:-1] + ', "days": 3}', "'days' is given twice"),
        (json.dumps(CAMPAIGN | {"days": None}), "lacks days"),
        (json.dumps(CAMPAIGN | {"days": 1.5}), "days must be a whole number"),
        (json.dumps(CAMPAIGN | {"accept_rate": True}), "accept_rate must be"),
        (json.dumps(CAMPAIGN | {"title": ""}), "title"),
        (json.dumps(CAMPAIGN | {"audience": {"any_of": []}}), "unknown key 'any_of'"),
        (json.dumps(CAMPAIGN | {"audience": {"none_of": ["soup"]}}), "soup"),
    ],
)
def test_a_bad_campaign_is_refused(folder, line, cause):
    path = folder / "campaigns.jsonl"
    path.write_text(f"{json.dumps(CAMPAIGN)}\n{line}\n")
    with pytest.raises(InvalidError, match=f"campaigns.jsonl, line 2: .*{cause}"):
        read_script(folder, campaigns=path)


def test_the_truth_follows_enrolment_leaving_likes_and_dislikes(folder):
    (folder / "presence.csv").write_text(HEADER + "ann,0,,0\nbob,1,2,0\n")
    truth = Truth(read_script(folder), [Audience(), Audience(all_of=(("food",),))])
    assert [truth.sizes(day) for day in range(5)] == [[1, 0], [2, 1], [2, 2], [1, 1], [1, 0]]


def test_a_visit_brings_the_interests_of_the_days_that_were_missed(folder):
    (folder / "presence.csv").write_text(HEADER + "ann,4,,0\nbob,9,,0\n")
    behaviour = Behaviour(read_script(folder))
    [visit] = [visit for day in range(8) for visit in behaviour.visits(day, {}, {})]
    assert (visit.likes, visit.dislikes) == (("tea",), ("food",))


def test_purchases_come_with_the_first_visit_after_them_and_age_in_the_truth(folder):
    (folder / "interests.csv").unlink()
    (folder / "purchases.csv").write_text(
        "person_id,category_id,day,amount_minor\nann,tea,0,5\nann,jam,3,7\n"
    )
    (folder / "presence.csv").write_text(HEADER + "ann,1,,1\n")
    script = read_script(folder)
    behaviour = Behaviour(script)
    brought = [visit.purchases.days for day in range(5) for visit in behaviour.visits(day, {}, {})]
    assert brought == [(0,), (), (3,), ()]
    truth = Truth(script, [Audience(bought=(Bought(("food",), 2),)), Audience(all_of=(("jam",),))])
    assert [truth.sizes(day) for day in (1, 2, 3, 402, 403)] == [[1, 0], [0, 0], [1, 1], [0, 1], [0, 0]]
