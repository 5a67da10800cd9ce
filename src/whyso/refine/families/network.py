"""A perceptron of two hidden layers, monotone in the columns where that is asked."""

import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid
from sklearn.neural_network import MLPClassifier, MLPRegressor

from whyso.core.arrays import slices
from whyso.core.work import single_blas
from whyso.refine.families.base import Family, Options, Rows

_MOST_STEPS, _PATIENT_STEPS = 8000, 500
_FREE_STEPS = 8  # between two corrections of the signs; the weights drift little in so few


class Network(Family):
    def candidates(self, search: bool) -> list[Options]:
        wide = {"layers": [[16, 8], [64, 32], [128, 64]], "decay": [1e-4, 3e-3, 1e-2, 3e-2, 1e-1]}
        return list(ParameterGrid(wide if search else {"layers": [[64, 32]], "decay": [1e-4, 3e-3, 3e-2]}))

    def fit(self, options: Options, rows: Rows) -> Any:
        model = next(islice(self._epochs(options, rows), options["epochs"] - 1, None))
        centre, size = self._unit(rows)
        model.coefs_[-1] = model.coefs_[-1] * size
        model.intercepts_[-1] = model.intercepts_[-1] * size + centre
        vars(model).pop("_optimizer", None)  # twice the size of the network, and of use only in training
        return model.set_params(random_state=self.seed)

    def trial(self, options: Options, fitting: Rows, checking: Rows) -> tuple[float, Options]:
        """Trains for as long as that helps on the checking rows."""
        steps = -(-len(fitting.X) // self._batch(fitting))
        if self.last is None:
            centre, size = self._unit(fitting)
            checking = Rows(checking.X, (checking.y - centre) / size)
        losses = [np.inf]
        for model in islice(self._epochs(options, fitting), max(8, min(300, _MOST_STEPS // steps))):
            losses.append(checking.loss(model))
            if len(losses) > np.argmin(losses) + max(5, _PATIENT_STEPS // steps):
                break
        return min(losses), options | {"epochs": max(1, int(np.argmin(losses)))}

    def _unit(self, rows: Rows) -> tuple[float, float]:
        return (rows.y.mean(), rows.y.std() or 1.0) if self.last is None else (0.0, 1.0)

    def _batch(self, rows: Rows) -> int:
        return min(len(rows.X), int(np.clip(self.rows // 40, 16, 256)))

    def _epochs(self, options: Options, rows: Rows) -> Iterator[Any]:
        """The same network after each further pass over the rows."""
        centre, size = self._unit(rows)
        y, batch = (rows.y - centre) / size if self.last is None else rows.y, self._batch(rows)
        classes = {} if self.last is None else {"classes": np.unique(y)}
        state = np.random.RandomState(self.seed)  # a number would give every epoch the same shuffle
        model = (MLPRegressor if self.last is None else MLPClassifier)(
            hidden_layer_sizes=tuple(options["layers"]),
            alpha=options["decay"] * batch,
            batch_size=batch,
            learning_rate_init=2e-3,
            random_state=state,
        )
        while True:
            with single_blas(), warnings.catch_warnings():
                # scikit-learn swallows Ctrl-C and returns a half-trained network, with this warning.
                warnings.filterwarnings("error", "Training interrupted")
                try:
                    if self.signs.any():
                        order = state.permutation(len(y))
                        for some in slices(len(y), _FREE_STEPS * batch):
                            model.partial_fit(rows.X[order[some]], y[order[some]], **classes)
                            self._hold_signs(model)
                    else:
                        model.partial_fit(rows.X, y, **classes)
                except UserWarning as warning:
                    if "interrupted" not in str(warning):
                        raise
                    raise KeyboardInterrupt from None
            yield model

    def _hold_signs(self, model: Any) -> None:
        """Make the network monotone everywhere, not just on the training rows.

        In each layer a quarter of the units may only raise the answer and a quarter only lower it. Held
        columns feed these alone, and so do they, with the signs that keep this true. Other columns feed all.
        """
        *hidden, out = model.coefs_
        before = self.signs
        for weights in hidden:
            after = np.resize([1, -1, 0, 0], weights.shape[1])
            weights[(before != 0)[:, None] & (weights * np.outer(before, after) <= 0)] = 0
            before = after
        if out.shape[1] == 1:
            out[out[:, 0] * before * (-1 if self.last == 0 else 1) < 0] = 0
        else:  # no class may gain more from a raising unit than the last one does
            last = out[:, [self.last]]
            np.copyto(out, last, where=(out - last) * before[:, None] > 0)
