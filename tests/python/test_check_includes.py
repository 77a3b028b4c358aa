"""The lint of the includes' direction."""

import subprocess
import sys

import pytest
from support.launch import ROOT


@pytest.mark.parametrize(
    ("includes", "word"),
    [
        ({"io/a/x.cpp": "io/b/y.hpp", "io/b/y.cpp": "core/z.hpp"}, None),
        ({"io/x.cpp": "kernels/y.hpp"}, "higher layer"),
        ({"pipeline/stages/x.cpp": "pipeline/stages/y/y.hpp"}, "pipeline/methods/"),
        ({"io/a/x.cpp": "io/b/y.hpp", "io/b/c/y.cpp": "io/a/x.hpp"}, "each other"),
    ],
)
def test_it_finds_what_points_the_wrong_way(tmp_path, includes, word):
    for file, header in includes.items():
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).write_text(f'#include "{header}"\n')
    command = [sys.executable, ROOT / "tools" / "check_includes.py", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == (1 if word else 0) and (word or "") in done.stderr
