"""Between probabilities and log-odds, without the cost of importing SciPy."""

from typing import Any

import numpy as np


def sigmoid(log_odds: Any) -> Any:
    return (1 + np.tanh(log_odds / 2)) / 2


def logit(share: Any) -> Any:
    return np.log(share / (1 - share))
