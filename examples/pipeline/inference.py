"""Applies the weights that training.py exports, with no need for TensorFlow."""

import json
from pathlib import Path


class Model:
    def __init__(self, folder: Path) -> None:
        exported = json.loads((folder / "model.json").read_text())
        self.day: str = exported["day"]
        self.lr: float = exported["lr"]
        (kernel1,), bias1, kernel2, (self._bias,) = exported["weights"]
        self._units = [(w1, b1, w2) for w1, b1, (w2,) in zip(kernel1, bias1, kernel2)]

    def predict(self, x: float) -> float:
        return float(sum(max(0, x * w1 + b1) * w2 for w1, b1, w2 in self._units) + self._bias)
