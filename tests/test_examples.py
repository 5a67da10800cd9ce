"""The examples on public data, each as its docstring runs it."""

import runpy
import sys

from support import ROOT, shared


def example(name, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def test_survey(monkeypatch):
    files = shared("questionnaires/spi.csv"), shared("questionnaires/spi_dictionary.csv")
    assert example("subsets_survey", monkeypatch, *files, ".")["subsets"].to_frame()["size"].median() < 15


def test_the_splice_motifs_come_out(monkeypatch):
    counts = example("subsets_dna", monkeypatch, shared("tabular/dna_splice.csv"), ".")["subsets"].counts()
    leading = counts.groupby("output").head(3).groupby("output")["feature"].agg(set)
    assert leading["EI"] >= {"G31", "T32"}
    assert leading["IE"] >= {"A29", "G30"}


def test_digits(monkeypatch):
    contrast = example("subsets_digits", monkeypatch, shared("images/mnist_5k.csv.gz"), "new", 4)["contrast"]
    assert contrast.transfer().loc["CNN", "MLP"] < 1


def test_sentiment(monkeypatch):
    subsets = example("subsets_sentiment", monkeypatch, shared("text/sst2_dev.tsv"), ".", 1)["subsets"]
    assert (subsets[0][0].features, subsets[0][0].output) == (["cliches"], "NEGATIVE")
