"""Measures how well several raters agree."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.float64]


def krippendorff_alpha(table: Table, level: Literal["nominal", "ordinal", "interval"] = "interval") -> float:
    """Return Krippendorff's alpha, or NaN if nothing varies. Rows are texts, columns are coders, and NaN is missing.

    Each level's distance is a squared difference (of values, mid-ranks or one-hot vectors). The disagreement over
    all pairs is therefore a sum of squares, and no coincidence matrix is needed.
    """
    from scipy.stats import rankdata

    table = table[np.sum(~np.isnan(table), axis=1) > 1]
    if not table.size or np.nanmin(table) == np.nanmax(table):
        return np.nan
    present = ~np.isnan(table)
    if level == "nominal":
        parts = [np.where(present, table == value, np.nan) for value in np.unique(table[present])]
    else:
        parts = [rankdata(table, nan_policy="omit").reshape(table.shape) if level == "ordinal" else table]
    coders, n = present.sum(axis=1), present.sum()
    within = sum(np.sum(np.nanvar(part, axis=1) * coders**2 / (coders - 1)) for part in parts)
    overall = sum(np.nanvar(part) * n**2 / (n - 1) for part in parts)
    return float(1 - within / overall)
