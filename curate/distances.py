import numpy as np


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between the rows of each, over any leading axes."""
    squares = (first**2).sum(-1)[..., :, None] + (second**2).sum(-1)[..., None, :]
    return (squares - 2 * first @ second.swapaxes(-1, -2)).clip(0)
