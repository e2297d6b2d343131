import pytest

from tests.support.commands import run_here
from workflows.runs.settings import parse_changes
from workflows.workspace.errors import InputError

DEEP = "[" * 5000 + "]" * 5000


def test_a_preset_lists_every_setting(workspace):
    settings = run_here("presets", "ablr-small", "--json").json["settings"]
    assert settings["model"] == "ablr" and {"width", "seed"} <= settings.keys()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_without_a_model_shows_its_own_settings(tmp_path, workspace, encoding):
    (tmp_path / "bare.toml").write_text("# Café\nepochs = 1\nclips = 8\n", encoding=encoding)
    result = run_here("presets", tmp_path / "bare.toml", "--json")
    assert result.json["settings"] == {"epochs": 1, "clips": 8}
    assert "names no model" in result.err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"epoch = 1", "nearest is 'epochs'"),
        (b"epochs = 0", "epochs can't be 0"),
        (b"model = ['msat']", "There is no model"),
        (b"epochs = ", "not valid TOML"),
        (b"epochs = " + b"1" * 5000, "not valid TOML"),
        ("epochs = 1".encode("utf-16"), "Save it as UTF-8"),
        ("# Café\nepochs = 1".encode("cp1252"), "Save it as UTF-8"),
        (b"[training]\nepochs = 1", "no [section]"),
        (f"epochs = {DEEP}".encode(), "nested too deeply"),
        (b"epochs" + b".a" * 990 + b" = 1", "nested too deeply"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unusable_file_gets_its_cause(tmp_path, workspace, content, message):
    (tmp_path / "mine.toml").write_bytes(content)
    assert message in run_here("presets", tmp_path / "mine.toml", "--json", expect=2).json["error"]


def test_a_deeply_nested_change_is_refused():
    with pytest.raises(InputError, match="The value of epochs is nested too deeply"):
        parse_changes([f"epochs={DEEP}"])
