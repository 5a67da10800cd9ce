"""IREX's methods, in the order in which they are called. Each returns None, as in the original."""

from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import is_color_like

from whyso.app.terminal import cut, paragraph, say
from whyso.core.errors import InputError, listing
from whyso.core.results import Attribution, Audit
from whyso.irex import figures, files, rule
from whyso.plots import plot, scores
from whyso.refine.study import Study
from whyso.tables.read import read_table

_CLASSES, _ENDS = {0: "Low", 1: "Medium", 2: "High"}, {0: "Low", 1: "High"}


def _table(source: Any) -> pd.DataFrame:
    return source if isinstance(source, pd.DataFrame) else read_table(source)


def _needed(value: Any, call: str) -> Any:
    if value is None:
        raise InputError(f"Call {call} first.")
    return value


class IREX:
    """Finds potentially anomalous items (PAIs) of a questionnaire, and retrains without them.

    Items go by their number, from 1. ``study`` is the `whyso.Study` behind it, ``slopes`` the table that
    `run_ALE` made, and ``PAI`` the numbers that `search_PAI` found.
    """

    def __init__(self) -> None:
        self._data: tuple[pd.DataFrame, list[Any]] | None = None
        self._answers: tuple[pd.DataFrame, Any] | None = None
        self._thresholds: tuple[float, float] | None = None
        self.study: Study | None = None
        self._forget()

    def _forget(self) -> None:
        self._audit: Audit | None = None
        self._maps: figures.Maps | None = None
        self.slopes: pd.DataFrame | None = None
        self.PAI: list[int] | None = None
        self._confirmed = False

    @property
    def _study(self) -> Study:
        return _needed(self.study, "reset() or iterate()")

    @property
    def _trained(self) -> Audit:
        return _needed(self._audit, "train_model()")

    @property
    def _numbers(self) -> dict[Any, int]:
        return {name: number for number, name in enumerate(self._study.records.data.columns.index, 1)}

    def _show(self, figure: Any, name: str) -> None:
        figures.show(figure, self._study.folder / "figures" / f"i{len(self._study.rounds)}_{name}.png")

    def load_IREX_datasets(self, demo: bool = False) -> None:
        """Read data/dataset.csv and data/ea.csv; or with ``demo``, make up a questionnaire."""
        paths = Path("data/dataset.csv"), Path("data/ea.csv")
        if demo:
            say("These data are synthetic: made-up answers to made-up items. They say nothing about people.")
        elif missing := [str(path) for path in paths if not path.is_file()]:
            raise InputError(
                f"Cannot find {listing(missing)} in {Path.cwd()}. Put the files there, name yours with "
                "set_source_dataset and set_expected_answers, or try load_IREX_datasets(demo=True)."
            )
        data, answers = files.demo() if demo else paths
        self.set_source_dataset(data, _CLASSES)
        self.set_expected_answers(answers, _ENDS)

    def set_source_dataset(self, main_dataset: Any, target_classes: Any) -> None:
        """A column for each item, and last the class, coded from 0 in the order of ``target_classes``."""
        names = files.class_names(target_classes)
        self._data = files.named_classes(_table(main_dataset), names), names

    def set_expected_answers(self, source: Any, input_classes: Any) -> None:
        """The column RE has, for each item in turn, the answer that points to ``input_classes[1]``."""
        self._answers = _table(source), input_classes

    def reset(self) -> None:
        """Begin a new study with all items in use."""
        data, names = _needed(self._data, "load_IREX_datasets() or set_source_dataset()")
        answers, ends = _needed(self._answers, "set_expected_answers()")
        *items, target = data.columns
        expected, order = files.directions(answers, items), files.class_order(names, ends)
        self.study = Study.create(files.study_folders()[1], data, target, classes=order, keep=items)
        self.study.expect({name: expected[name] for name in self.study.records.features})
        for note in self.study.records.data.notes:
            paragraph(note)
        self.iterate()

    def iterate(self) -> None:
        """Begin the next iteration, without the deleted items. A new process goes on with the last study."""
        self.study = self.study or Study(_needed(files.study_folders()[0], "reset()"))
        self._forget()
        files.write_state(self.study, self._numbers)

    def train_model(self, do_oversample: bool = True, optimize: bool = False, saveModel: bool = True) -> None:
        self._forget()
        self._study.configure(oversample=do_oversample, search=optimize)
        if not self._study.outdated:
            say("Nothing has changed since the last iteration, so its model stands.")
        self._audit = self._study.retrain()
        files.write_state(self._study, self._numbers)
        if saveModel:
            self._study.export(self._study.folder.parent / f"model_depression_i{len(self._study.rounds)}.pkl")

    def evaluate_model(self) -> None:
        self._show(plot(self._trained, kind="confusion"), "confusion")
        paragraph(self._study.history.conclusion)
        say(pd.DataFrame(self._trained.by_class).round(2).to_string())

    def run_ALE(self) -> None:
        ale, numbers = self._trained.ale, self._numbers
        self.slopes = rule.slopes(self._trained, self._study.records.data.roles).rename(numbers)
        for first in range(0, len(ale), 24):
            self._show(plot(ale, feature=ale.features[first : first + 24]), f"ALE_{first // 24 + 1}")

    def apply_Threshold(self, positive: float, negative: float) -> None:
        """A slope counts as up from ``positive`` on, and as down from ``negative`` on."""
        if not (isinstance(positive, Real) and isinstance(negative, Real) and negative <= 0 <= positive):
            raise InputError(f"Thresholds must be like 0.01, -0.01, got {positive!r}, {negative!r}.")
        self._thresholds, self.PAI, self._maps = (positive, negative), None, None

    def search_PAI(self, mode: str) -> None:
        """POSITIVE_CLASS, NEGATIVE_CLASS, ANY_CLASS, BOTH_CLASSES or NO_RELEVANT; dismissed items aside."""
        slopes, thresholds = _needed(self.slopes, "run_ALE()"), _needed(self._thresholds, "apply_Threshold()")
        found = self._study.findings.reset_index().set_axis(self._study.findings.index.map(self._numbers))
        flagged = rule.search(slopes, found["expected"], thresholds, mode)
        self.PAI = [number for number in flagged if found.at[number, "decision"] != "keep"]
        self._maps = None
        say(
            f"Potentially anomalous items: {len(self.PAI) or 'none'}"
            + ". Beside each, whyso's verdict:" * bool(self.PAI)
        )
        for number in self.PAI:
            say(f"  {number:4}  {found.at[number, 'verdict']:13} {cut(found.at[number, 'feature'], 70)}")

    def _decide(self, items: Any, decision: str, note: str) -> None:
        names = {number: name for name, number in self._numbers.items()}
        items = np.ravel(items).tolist()
        if odd := [item for item in items if item not in names]:
            raise InputError(f"Items go by their numbers, from 1 to {len(names)}; got {listing(odd)}.")
        self._study.decide([names[item] for item in items], decision, note=note)
        files.write_state(self._study, self._numbers)

    def confirm_PAI(self, items: Any, note: str = "") -> None:
        """Delete these items from the next iteration on. `refine_dataset` then leaves the others alone."""
        self._decide(items, "remove", note)
        self._confirmed = True

    def dismiss_PAI(self, items: Any, note: str = "") -> None:
        """Keep these items, and flag them no more."""
        self._decide(items, "keep", note)
        self.PAI = self.PAI and [one for one in self.PAI if one not in np.ravel(items)]
        self._maps = None

    def refine_dataset(self) -> None:
        """Delete all found items that were not dismissed, unless some were confirmed one by one."""
        found = _needed(self.PAI, "search_PAI()")
        if not self._confirmed:
            self._decide(found, "remove", "flagged by the threshold rule")

    def _three_rows(self, result: Attribution, **options: Any) -> None:
        for row in (0, 1, len(result) - 1):
            likeliest = result.outputs[result.prediction[row].argmax()]
            self._show(
                plot(result[row], kind="bar", output=likeliest, **options), f"{result.method}_row_{row + 1}"
            )

    def run_LIME(self) -> None:
        self._three_rows(self._trained.lime, top=6)

    def run_SHAP(self) -> None:
        self._three_rows(self._trained.shap)

    def precompute_Heatmaps(self) -> None:
        red = [name for name, number in self._numbers.items() if number in _needed(self.PAI, "search_PAI()")]
        self._maps = figures.Maps(self._trained, self._numbers, red)

    @property
    def _heat(self) -> figures.Maps:
        if self._maps is None:
            self.precompute_Heatmaps()
        return _needed(self._maps, "precompute_Heatmaps()")

    def run_Feature_Importance_Heatmap(self) -> None:
        self._show(self._heat.by_class("importance"), "importance_heatmap")

    def _attribution_maps(self, method: str) -> None:
        self._show(self._heat.by_row(method), f"{method}_rows_heatmap")
        self._show(self._heat.by_class(method), f"{method}_heatmap")

    def run_SHAP_Heatmap(self) -> None:
        self._attribution_maps("SHAP")

    def run_LIME_Heatmap(self) -> None:
        self._attribution_maps("LIME")

    def run_ALE_Heatmap(self) -> None:
        self._show(self._heat.by_answer(), "ALE_answers_heatmap")
        self._show(self._heat.by_class("ALE"), "ALE_heatmap")

    def run_Compare_Heatmaps(self) -> None:
        self._show(self._heat.compared(), "compare_heatmap")

    def plot_global_process(self, plot_colors: list[str]) -> None:
        """Items removed and remaining, accuracy, and each class's recall in its colour, by iteration."""
        count = len(self._study.records.data.target.classes or [])
        if len(plot_colors) < count or not all(map(is_color_like, plot_colors)):
            raise InputError(
                f"plot_colors must have a colour for each of the {count} classes, got {plot_colors!r}."
            )
        self._show(scores.rounds(self._study.history, None, plot_colors).figure, "global_process")
