import ast
import re
from collections import defaultdict
from pathlib import Path

import tapestry_ops


def test_no_type_has_the_name_of_another():
    homes = defaultdict(list)
    for path in Path(tapestry_ops.__file__).parent.rglob("*.py"):
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(path.name)
            elif isinstance(node, ast.Assign):
                homes[ast.unparse(node.targets[0])].append(path.name)
    types = {name: paths for name, paths in homes.items() if re.fullmatch(r"[A-Z][a-z]\w*", name)}
    assert "Snapshot" in types
    assert {name: paths for name, paths in types.items() if len(paths) > 1} == {}
