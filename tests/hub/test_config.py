import subprocess
from datetime import date

import pytest

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.hub.config import HubConfig, spell
from tests.hub.small_hub import HOSP, PEAK, ROUND, make_hub, put, tasks


def test_rounds_windows_and_model_tasks(tmp_path):
    config = HubConfig.load(make_hub(tmp_path))
    assert config.reference_dates == (ROUND, date(2026, 1, 17))
    assert config.window(ROUND) == (date(2026, 1, 4), date(2026, 1, 7))
    assert (config.timezone.key, config.model_output_dir) == ("US/Eastern", "model-output")
    task = config.model_task(ROUND, HOSP)
    assert task.allowed("horizon") == ("0", "1", "2")
    assert task.output_types["quantile"].ids == ("0.1", "0.15", "0.5", "0.9")
    assert task.output_types["quantile"].value.minimum == 0
    assert task.output_types["sample"].samples.max_samples_per_task == 4
    assert config.model_task(ROUND, PEAK).allowed("horizon") == ()
    assert config.model_task(ROUND, "other") is None
    assert config.model_task(date(2020, 1, 4), HOSP) is None
    with pytest.raises(TapestryError, match="2020-01-04 is not a round"):
        config.window(date(2020, 1, 4))


def test_a_named_round_with_a_fixed_window(tmp_path):
    named = tasks()
    due = {"start": "2026-02-01", "end": "2026-03-01"}
    named["rounds"][0] |= {"round_id_from_variable": False, "round_id": "round_1", "submissions_due": due}
    config = HubConfig.load(make_hub(tmp_path, named))
    assert config.reference_dates == ()
    assert config.window("round_1") == (date(2026, 2, 1), date(2026, 3, 1))


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.10, "0.1"), (2.0, "2"), (100.0, "100"), (1e-5, "0.00001"), ("01", "01"), (-1, "-1")],
)
def test_spelling(value, text):
    assert spell(value) == text


def test_a_folder_that_is_no_hub(tmp_path):
    with pytest.raises(TapestryError, match=r"is not a hub: it has no hub-config/tasks\.json"):
        HubConfig.load(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("tasks.json", "{", "Invalid JSON"),
        ("tasks.json", "{}", "rounds"),
        ("admin.json", '{"file_format": ["csv"], "timezone": "Mars/Olympus"}', "timezone"),
    ],
)
def test_a_broken_configuration_names_its_fault(tmp_path, name, content, cause):
    put(make_hub(tmp_path) / "hub-config" / name, content)
    with pytest.raises(TapestryError, match=f"{name}.*{cause}"):
        HubConfig.load(tmp_path)


def test_every_past_flusight_configuration_loads(real_hubs, tmp_path):
    def git(*arguments):
        return subprocess.check_output(["git", "-C", real_hubs["flusight"], *arguments])

    ends = set()
    for commit in git("log", "--format=%h", "--", "hub-config/tasks.json").decode().split():
        for name in ("hub-config/tasks.json", "hub-config/admin.json"):
            put(tmp_path / name, git("show", f"{commit}:{name}"))
        config = HubConfig.load(tmp_path)
        day = config.reference_dates[0]
        ends.add((config.window(day)[1] - day).days)
    assert ends == {-3, -2, 2, 3}
