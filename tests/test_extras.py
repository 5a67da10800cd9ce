import json
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

import whyso
from whyso.app.model_files import load_model, load_network
from whyso.core.extras import install_command


@pytest.mark.parametrize(
    ("origin", "command"),
    [
        ({"url": "{url}", "dir_info": {}}, 'pip install "{path}[dask]"'),
        ({"url": "{url}", "dir_info": {"editable": True}}, 'pip install --editable "{path}[dask]"'),
        (
            {"url": "{url}", "vcs_info": {"vcs": "git", "commit_id": "c0"}},
            'pip install "whyso[dask] @ git+file://localhost{url}@c0"',
        ),
        ({"url": "{url}/deleted.whl", "archive_info": {}}, 'clone of whyso, run: pip install ".[dask]"'),
        ({}, 'clone of whyso, run: pip install ".[dask]"'),
    ],
)
def test_the_command_installs_from_where_whyso_came(monkeypatch, origin, command):
    (clone := Path("my clone").absolute()).mkdir()
    Path("direct_url.json").write_text(json.dumps(origin).replace("{url}", clone.as_uri()))
    monkeypatch.setattr(metadata, "distribution", lambda name: metadata.PathDistribution(Path()))
    assert install_command("dask").endswith(command.format(url=clone.as_uri()[len("file://") :], path=clone))


def test_a_missing_extra_is_named(monkeypatch):
    for name in ("distributed", "skimage.segmentation"):
        monkeypatch.setitem(sys.modules, name, None)
    Path("t.csv").write_text("a\n1\n")
    with pytest.raises(whyso.InputError, match=r"pip install .*\[dask\]"):
        whyso.explain(np.sum, "t.csv", background=[0], out="o", scheduler="tcp://127.0.0.1:1")
    with pytest.raises(whyso.InputError, match=r"pip install .*\[images\]"):
        whyso.lime(lambda X: X.mean(axis=(1, 2, 3)), np.ones((1, 16, 16, 3)), groups="superpixels")


@pytest.mark.parametrize("package", ["torch", "transformers"])
def test_the_explorer_names_its_extra(monkeypatch, package):
    if package == "transformers":
        pytest.importorskip("torch")
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(whyso.InputError, match=rf"pip install .*\[{package}\]"):
        load_network("some-model", allow_pickle=False)


def test_networks_name_their_extra():
    code = "import sys; sys.modules['torch'] = None; from whyso import neural"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "[torch]" in ran.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("package", "ending"),
    [("lightgbm", "pip install lightgbm"), ("tabpfn", '[tabpfn]"'), ("mine", "not installed.")],
)
def test_a_model_file_names_what_it_needs(monkeypatch, package, ending):
    monkeypatch.setitem(sys.modules, package, None)
    Path("m.pkl").write_text(f"c{package}\nModel\n.")  # a pickle of the class package.Model
    with pytest.raises(whyso.InputError) as refusal:
        load_model(Path("m.pkl"), allow_pickle=True, trust=None)
    assert str(refusal.value).endswith(ending)
