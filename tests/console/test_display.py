from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from horoball.v1.match_pb2 import Disc
from horoball_console.display.charts import ChartPoint, chart, round_ticks
from horoball_console.display.times import moment_of
from horoball_wording import disc
from horoball_wording.experiment import window
from horoball_wording.money import Currency


@pytest.mark.parametrize(
    ("code", "typed", "minor", "written"),
    [
        ("EUR", "1,234.5", 123_450, "€1,234.50"),
        ("EUR", "€0,5", 50, "€0.50"),
        ("EUR", "12,50 EUR", 1_250, "€12.50"),
        ("EUR", "1,250", 125_000, "€1,250.00"),
        ("EUR", ".07", 7, "€0.07"),
        ("JPY", "1200", 1_200, "¥1,200"),
        ("KWD", "0.125", 125, "KWD\xa00.125"),
        ("IQD", "250", 250_000, "IQD\xa0250.000"),
        ("PTS", "12", 12, "PTS\xa012"),
    ],
)
def test_money_is_read_and_written_in_its_own_units(code, typed, minor, written):
    currency = Currency(code)
    assert (currency.read(typed), currency.write(minor), currency.read(currency.plain(minor))) == (
        minor,
        written,
        minor,
    )


@pytest.mark.parametrize(
    "typed", ["$4", "€", "1,200,5", "0,400", "1.234", "-1", "1e3", "nan", "", ".", "9" * 19, "\u0661"]
)
def test_an_amount_that_would_need_a_guess_is_refused(typed):
    with pytest.raises(ValueError, match=r"EUR|€"):
        Currency("EUR").read(typed)


def test_a_loss_keeps_its_sign_before_the_symbol():
    assert [Currency("EUR").write(minor, signed=True) for minor in (-150.4, 150)] == ["-€1.50", "+€1.50"]


def test_a_time_is_read_in_its_zone_and_one_that_the_clocks_skip_is_refused():
    berlin = ZoneInfo("Europe/Berlin")
    assert moment_of(datetime.fromisoformat("2030-07-01T02:00"), berlin).timestamp() == 1_909_094_400
    with pytest.raises(ValueError, match="skip"):
        moment_of(datetime.fromisoformat("2030-03-31T02:30"), berlin)


def test_a_chart_holds_every_interval_and_draws_no_withheld_estimate():
    drawn = chart(
        [ChartPoint(0, "a", 50, 25, 100), ChartPoint(1, "b", 5, 0, 60, True), ChartPoint(2, "c", 75, 50, 100)]
    )
    assert (drawn.line, drawn.band) == (
        "M8.0 50.0M92.0 25.0",
        "8.0,0.0 50.0,40.0 92.0,0.0 92.0,50.0 50.0,100.0 8.0,75.0",
    )
    assert (round_ticks(0, 0), round_ticks(-3, 1_234)) == ([0, 1], [-500, 0, 500, 1_000, 1_500])


def test_zooming_the_disc_puts_a_category_at_the_centre_and_names_its_children():
    tree = [{"x": 0.5, "name": "Food"}, {"x": 0.8, "name": "Tea", "parent": 0}, {"x": -0.5, "name": "Sport"}]
    drawing = disc.drawing(Disc(categories=tree), focus=0)
    assert [dot.get("cx") for dot in drawing.iterfind("circle[@data-place]")] == ["0.0", "200.0", "-320.0"]
    assert [label.text for label in drawing.iter("text")] == ["Tea"]


@pytest.mark.parametrize(
    ("seconds", "words"), [(1, "1 second"), (90, "1.5 minutes"), (86_400, "1 day"), (7 * 86_400, "7 days")]
)
def test_a_window_is_given_in_a_unit_that_suits_it(seconds, words):
    assert window(timedelta(seconds=seconds)) == f"{words} after entry"
