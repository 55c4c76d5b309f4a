"""The options that say how to read a file."""

import pytest

from horoball.errors import InvalidError
from horoball_cli.file_options import TillOptions
from horoball_readers.options import FileOptions


def test_options_reach_the_reader_as_they_were_meant():
    stated = TillOptions(columns=["level=A", "level=B=C", "date = Day"], separator="tab", decimal=",")
    columns = {"level": ("A", "B=C"), "date": ("Day",)}
    assert stated.read() == FileOptions(columns=columns, separator="\t", decimal=",")


@pytest.mark.parametrize(
    ("stated", "option"),
    [
        ({"columns": ["Day"]}, "--column"),
        ({"columns": ["date=A", "date=B"]}, "--column"),
        ({"separator": ";;"}, "--separator"),
        ({"encoding": "klingon"}, "--encoding"),
        ({"encoding": "base64"}, "--encoding"),
        ({"date_order": "dym"}, "--date-order"),
        ({"decimal": "'"}, "--decimal"),
    ],
)
def test_a_malformed_option_is_refused_by_name(stated, option):
    with pytest.raises(InvalidError, match=f"{option} needs"):
        TillOptions(**stated).read()
