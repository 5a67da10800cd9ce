"""How much pairs of features add to each prediction beyond what each adds alone."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Floats, Ints
from whyso.core.errors import InputError
from whyso.core.results.attribution import Attribution
from whyso.core.results.base import Explanation

MOST_CELLS = 2**28


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Interactions(Explanation):
    """``result[i]`` is row i's, whose arrays have no row axis."""

    shap: Attribution
    """The same rows' Shapley values."""
    pairs: Ints
    """(pairs, 2): positions among ``features``. Any other pair is zero, or was left out by ``top``."""
    pair_values: Floats
    """(rows, pairs, outputs): the Shapley interaction index."""
    pair_stderr: Floats

    @property
    def features(self) -> list[Any]:
        return self.shap.features

    @property
    def outputs(self) -> list[Any]:
        return self.shap.outputs

    @property
    def base(self) -> Floats:
        return self.shap.base

    @cached_property
    def values(self) -> Floats:
        """(rows, features, features, outputs): half of a pair's index on each side, and on the diagonal
        what is left of the feature's Shapley value.
        """
        return self._square(self.pair_values / 2, self._alone(self.shap.values, -self.pair_values / 2))

    @cached_property
    def stderr(self) -> Floats:
        """Like ``values``. The diagonal's takes the errors of its terms as independent."""
        return self._square(self.pair_stderr / 2, self._alone_stderr)

    @property
    def _alone_stderr(self) -> Floats:
        return np.sqrt(self._alone(self.shap.stderr**2, self.pair_stderr**2 / 4))

    def _alone(self, by_feature: Floats, by_pair: Floats) -> Floats:
        """``by_feature`` plus, for each feature, all its pairs."""
        total = by_feature.copy()
        for position, pair in enumerate(self.pairs):
            total[..., pair, :] += by_pair[..., [position], :]
        return total

    def _square(self, by_pair: Floats, diagonal: Floats) -> Floats:
        every = np.arange(len(self.features))
        if diagonal.size * len(every) > MOST_CELLS:
            raise InputError(
                "The full matrices would take over 2 GB. Use pair_values, or take fewer rows: result[:100]."
            )
        square = np.zeros((*diagonal.shape[:-1], *diagonal.shape[-2:]))
        first, second = self.pairs.T
        square[..., first, second, :] = square[..., second, first, :] = by_pair
        square[..., every, every, :] = diagonal
        return square

    def __len__(self) -> int:
        return len(self.shap)

    def __getitem__(self, rows: Any) -> "Interactions":
        batch = self.batched()
        return replace(
            self,
            shap=batch.shap[rows],
            pair_values=batch.pair_values[rows],
            pair_stderr=batch.pair_stderr[rows],
        )

    def batched(self) -> "Interactions":
        """This result with its row axis, also if it is one row's."""
        shape = len(self), *self.pair_values.shape[-2:]
        return replace(
            self,
            shap=self.shap.batched(),
            pair_values=self.pair_values.reshape(shape),
            pair_stderr=self.pair_stderr.reshape(shape),
        )

    def as_terms(self) -> Attribution:
        """Each feature alone, then each pair as a feature named ``a x b``. They add up as SHAP values do."""
        return replace(
            self.shap,
            method=self.method,
            algorithm=self.algorithm,
            exact=self.exact,
            notes=self.notes,
            features=self.features + [f"{self.features[a]} x {self.features[b]}" for a, b in self.pairs],
            values=np.concatenate(
                [self._alone(self.shap.values, -self.pair_values / 2), self.pair_values], axis=-2
            ),
            stderr=np.concatenate([self._alone_stderr, self.pair_stderr], axis=-2),
        )

    def to_frame(self, output: Any = None) -> pd.DataFrame:
        """A column for each of `as_terms`."""
        return self.as_terms().to_frame(output)
