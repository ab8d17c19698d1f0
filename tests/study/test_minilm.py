"""The worked example, on the real model."""

import re
import shutil
import sys
from importlib.util import find_spec

import pytest

from live_runs import REPOSITORY, finish


@pytest.mark.slow
def test_a_narrowed_block_goes_back_into_the_model(tmp_path, command):
    if not find_spec("transformers"):
        pytest.skip("needs transformers")
    shutil.copytree(REPOSITORY / "examples" / "minilm", tmp_path, dirs_exist_ok=True)
    assert finish(sys.executable, "prepare.py", cwd=tmp_path).returncode == 0
    command("run", "minilm.toml")
    similarities = []
    for width in (96, 768):
        command("export", "minilm.zarr", "--width", width, "-o", "narrow.safetensors")
        printed = finish(sys.executable, "put_back.py", "narrow.safetensors", cwd=tmp_path).stdout
        similarities.append(float(re.match(rf"width {width}: cosine \w+ ([\d.]+)", printed)[1]))
    assert similarities[0] < 0.99 < similarities[1] < 1
