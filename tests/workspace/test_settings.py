from datetime import date

import pytest

from tapestry_ops.core.errors import UsageError
from tapestry_ops.workspace.settings_file import load_settings

CLEAN = """\
team = "Team"

[hubs.flusight]
source = "hubs/flu"

[hubs.flusight.models.System2]
ensemble = "system2"
outputs = ["admissions", "ed"]

[hubs.flusight.models.System1]
ensemble = "system1"
outputs = ["admissions"]
"""


@pytest.fixture
def load(tmp_path):
    def load(text=CLEAN, encoding="utf-8"):
        (tmp_path / "tapestry.toml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "tapestry.toml")

    return load


def in_hub(line):
    return CLEAN.replace("source =", f"{line}\nsource =")


def test_nothing_is_sent_and_everything_is_screened_by_default(load):
    settings = load()
    assert (settings.send.automatic, settings.send.fallbacks, settings.screening) == (False, False, True)


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load(CLEAN.replace("\n", "\r\n"), "utf-8-sig") == load()
    with pytest.raises(UsageError, match="encoding UTF-8"):
        load(CLEAN, "utf-16")


def test_local_paths_start_at_the_workspace_and_addresses_stay(load, tmp_path):
    settings = load('fluview = "fv"\n' + in_hub('fork = "git@example.org:me/hub.git"'))
    assert settings.fluview == tmp_path / "fv"
    assert settings.hubs["flusight"].source == str(tmp_path / "hubs" / "flu")
    assert settings.hubs["flusight"].fork == "git@example.org:me/hub.git"


def test_any_day_of_the_week_names_a_round(load):
    hub = load(in_hub('hold = ["2026-01-07"]\nextensions = { 2025-12-24 = 2025-12-30 }')).hubs["flusight"]
    assert hub.hold == [date(2026, 1, 10)]
    assert hub.extensions == {date(2025, 12, 27): date(2025, 12, 30)}


def test_a_hubs_own_deadline_and_the_extension_of_one_target(load):
    lines = 'deadline = "mon 9:30"\nextensions = { 2025-12-27 = { ed = 2025-12-23 } }'
    hub = load(in_hub(lines)).hubs["flusight"]
    assert f"{hub.closing.on(hub.closing.day(date(2025, 12, 27))):%F %R}" == "2025-12-22 09:30"
    assert hub.extensions == {date(2025, 12, 27): {"ed": date(2025, 12, 23)}}
    for line, message in {
        'deadline = "Wednesday 8pm"': "24-hour",
        "extensions = { 2025-12-27 = { eds = 2025-12-29 } }": "Did you mean ed?",
        "extensions = { 2025-12-27 = { ed = 2025-12-23 } }": "is due on 2025-12-24",
    }.items():
        with pytest.raises(UsageError, match=message):
            load(in_hub(line))


def test_the_environment_overrides_one_key_and_keeps_the_rest_in_order(load, monkeypatch):
    monkeypatch.setenv("TAPESTRY_HUBS__FLUSIGHT__MODELS__SYSTEM1__SHADOW", "1")
    monkeypatch.setenv("TAPESTRY_HUBS__FLUSIGHT__HOLD", '["2026-01-10"]')
    monkeypatch.setenv("TAPESTRY_SLURM__PARTITION", "gpu")
    monkeypatch.setenv("TAPESTRY_FEEDS__TOKEN", "12345")
    monkeypatch.setenv("TAPESTRY_ALERTS", '["json://hidden"]')
    monkeypatch.setenv("TAPESTRY_FLUVIEW", "")
    settings = load("offline = false\n" + CLEAN)
    hub = settings.hubs["flusight"]
    assert [(name, model.shadow) for name, model in hub.models.items()] == [
        ("System2", False),
        ("System1", True),
    ]
    assert (settings.offline, settings.fluview, settings.slurm.partition) == (True, None, "gpu")
    assert hub.hold == [date(2026, 1, 10)]
    assert settings.feeds.token.get_secret_value() == "12345"
    assert "hidden" not in repr(settings) + settings.model_dump_json()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ofline = true\n" + CLEAN, "ofline: No such setting. Did you mean offline?"),
        (
            CLEAN + "shaddow = true",
            "hubs.flusight.models.System1.shaddow: No such setting. Did you mean shadow?",
        ),
        (CLEAN + "[slurm]\ngpu = 1", "Did you mean gpus?"),
        (CLEAN + "workers = 2", "Move it above"),
        (CLEAN.replace('"ed"', '"sample"'), "'sample' is unknown. Did you mean samples?"),
        (CLEAN.replace("flusight", "FluSight"), "Did you mean flusight?"),
        (CLEAN.replace("flusight", "rsv").replace('"ed"', '"peak-week"'), "Only FluSight takes peak-week"),
        (CLEAN.replace("System1", '"../x"'), "letters, digits or underscores"),
        (CLEAN.replace("System1", "system2"), "differ only in case"),
        (CLEAN.replace('team = "Team"', ""), "team: This setting is required"),
        (CLEAN.replace('"Team"', "\u201cTeam\u201d"), "line 1, column 8). Text needs straight quotes"),
        (in_hub('hold = ["01/07/2026"]'), "01/07/2026 is not a date"),
        (in_hub("extensions = { 2026-01-03 = 2025-01-05 }"), "cannot be extended to 2025-01-05"),
        ("format = 2\nnovelty = 1\n" + CLEAN, "Upgrade tapestry-ops"),
        ("_env_file = 'x'\n" + CLEAN, "_env_file: No such setting"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(UsageError) as caught:
        load(text)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("TAPESTRY_OFLINE", "hidden", "Did you mean TAPESTRY_OFFLINE?"),
        ("TAPESTRY_WORKERS", "hidden", "workers (from TAPESTRY_WORKERS)"),
        ("TAPESTRY_ALERTS", "json://hidden", "as JSON"),
        ("TAPESTRY_FEEDS__TOKEN", "hidden\nmore", "line break"),
        ("TAPESTRY_FEEDS__TOKN", "hidden", "Did you mean token?"),
    ],
)
def test_a_wrong_variable_is_named_and_its_value_is_not(load, monkeypatch, name, value, message):
    monkeypatch.setenv(name, value)
    with pytest.raises(UsageError) as caught:
        load()
    assert message in str(caught.value)
    assert "hidden" not in str(caught.value)
