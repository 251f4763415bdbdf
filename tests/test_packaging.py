import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_wheel_holds_the_ensembles_and_templates_and_finds_them_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "-wn", "-o", tmp_path, ROOT], check=True, capture_output=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
        packed = set(wheel.namelist())
    files = (path for path in (ROOT / "tapestry_ops").rglob("*.*") if path.suffix != ".pyc")
    assert {path.relative_to(ROOT).as_posix() for path in files} <= packed
    code = "from tapestry_ops.ensemble import spec; print(spec.__file__, spec.load_ensemble('b7').name)"
    found = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert found == [str(tmp_path / "tapestry_ops/ensemble/spec.py"), "b7"]
