"""A result as the table that ``whyso explain`` writes."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.results import Attribution, Counterfactuals, Importance


def free(name: str, taken: Collection[Any]) -> str:
    """The name of an added column, behind as many underscores as keep it apart from the user's."""
    return free(f"_{name}", taken) if name in taken else name


def result_table(result: Any, first_row: int = 0) -> pd.DataFrame:
    frame = result.to_frame()
    if isinstance(result, Counterfactuals):
        changed = result.changed.set_axis(frame.index[frame["answer"].notna()])
        if not all(result.found):  # so that whole numbers stay whole beside the gaps
            changed = changed.convert_dtypes()
        return frame.rename(columns=lambda name: free(name, result.features)).join(changed)
    if not isinstance(result, Attribution) or result.views:
        return frame.reset_index(drop=not isinstance(result, Importance))
    rows, outputs = np.divmod(np.arange(len(frame)), len(result.outputs))
    frame = frame.reset_index(drop=True)
    frame.insert(0, free("row", result.features), first_row + rows)
    frame.insert(1, free("output", result.features), pd.Index(result.outputs).take(outputs))
    by_row = {"base": result.base, "prediction": result.prediction, "fidelity": result.fidelity}
    return frame.assign(
        **{
            free(name, result.features): values.ravel()
            for name, values in by_row.items()
            if values is not None
        }
    )
