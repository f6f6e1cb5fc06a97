import pytest

from graphward.core.errors import InputError
from graphward.core.files import output_folder, spreadsheet_safe, write_text
from graphward.core.seeds import stream
from graphward.core.signatures import marked


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+2", "@SUM(A1)", " =A1", "\t=A1"])
def test_formulas_are_escaped(text):
    assert spreadsheet_safe(text) == f"'{text}"


@pytest.mark.parametrize("cell", ["007", "NA", "-1", "a=b", -0.5])
def test_other_cells_stay_as_they_are(cell):
    assert spreadsheet_safe(cell) == cell


def test_private_files_are_their_owners_alone(tmp_path):
    write_text(tmp_path / "key", "secret", private=True)
    assert (tmp_path / "key").stat().st_mode & 0o077 == 0


def test_a_failed_write_leaves_the_folder_as_it_was(tmp_path):
    (tmp_path / "report").write_text("old")
    with pytest.raises(KeyboardInterrupt), output_folder(tmp_path, overwrite=True) as staging:
        write_text(staging / "report", "new")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"report": "old"}


def test_overwriting_is_asked_for_and_spares_other_files(tmp_path):
    for name in ("report", "notes"):
        (tmp_path / name).write_text("old")
    with pytest.raises(InputError, match="--overwrite"), output_folder(tmp_path):
        pass
    with output_folder(tmp_path, {"report": marked("old")}, overwrite=True) as staging:
        write_text(staging / "report", "new")
    with (
        pytest.raises(InputError, match="notes"),
        output_folder(tmp_path, overwrite=True) as staging,
    ):
        write_text(staging / "notes", "new")
    written = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert written == {"report": "new", "notes": "old"}


def test_streams_repeat_with_a_seed_and_differ_by_purpose():
    assert stream(1, "target").random() == stream(1, "target").random()
    draws = [
        stream(1, "target"),
        stream(1, "attack"),
        stream(2, "target"),
        stream(None),
        stream(None),
    ]
    assert len({rng.random() for rng in draws}) == 5
