"""A real git repository in a hub's layout, whose commits carry any date."""

import json
import os
import subprocess
from datetime import date, datetime

from tapestry_ops.core.weeks import EASTERN, weeks_between
from tapestry_ops.hub.repository import LOCATIONS_FILE, TASKS, HubRepository


def eastern(text):
    return datetime.fromisoformat(text).replace(tzinfo=EASTERN)


def tasks(end=-3, first="2025-11-22", last="2026-05-23", disease="flu", without=()):
    weeks = [str(week) for week in weeks_between(date.fromisoformat(first), date.fromisoformat(last))]
    task_ids = {
        "reference_date": {"optional": [week for week in weeks if week not in without]},
        "target": {"optional": [f"wk inc {disease} hosp"]},
    }
    round_ = {
        "round_id_from_variable": True,
        "round_id": "reference_date",
        "model_tasks": [{"task_ids": task_ids, "output_type": {}}],
        "submissions_due": {"relative_to": "reference_date", "start": -6, "end": end},
    }
    return json.dumps({"rounds": [round_]})


class ToyHub:
    def __init__(self, folder, **options):
        self.path = folder / "hub"
        self.cache = folder / "cache"
        self.url = self.path.as_uri()
        self.path.mkdir()
        self.git("init", "-q", "-b", "main")
        self.git("config", "uploadpack.allowFilter", "true")
        files = {
            TASKS: tasks(**options),
            "hub-config/admin.json": json.dumps({"file_format": ["csv"], "timezone": "US/Eastern"}),
            LOCATIONS_FILE: "location,population\nUS,300\n01,5\n",
        }
        self.commit("2025-09-01 12:00", files)

    def git(self, *arguments, when="2025-09-01 12:00"):
        environment = os.environ | {"GIT_COMMITTER_DATE": eastern(when).isoformat()}
        command = ["git", "-C", self.path, *arguments]
        return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout

    def commit(self, when, files):
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", when, when=when)

    def repository(self, source=None):
        return HubRepository(str(source or self.path), self.cache, offline=True)
