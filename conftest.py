import os

import pytest
from hypothesis import settings

# Two test processes share the cores; OpenMP's waiting threads would spin against each other.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
