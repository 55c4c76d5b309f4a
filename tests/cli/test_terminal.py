"""What the command line's tables look like."""

from horoball_cli.render.terminal import MOST_FITTED_ROWS, table


def test_a_long_table_has_one_aligned_line_for_each_row_and_no_control_character(capsys):
    rows = [["\u8336", 5, "two\nlines"], ["[bold]\x1b", 1_000, "long " * 40]]
    table(["Name", ">Count", "Note"], rows + [["a", 1, ""]] * MOST_FITTED_ROWS)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 3 + MOST_FITTED_ROWS
    assert lines[:4] == [
        " Name      Count   Note",
        " \u8336            5   two lines",
        " [bold]     1000   " + "long " * 39 + "long",
        " a             1",
    ]
