"""Keeps the model of the experiment with the lowest validation loss."""

import json
import os
import shutil
import sys
from pathlib import Path

INPUT = Path(os.environ["TFMESOS_INPUT_DIR"])
OUTPUT = Path(os.environ["TFMESOS_OUTPUT_DIR"])

if not (INPUT / "experiments.json").exists():
    # In a backfill with one learning rate, the input is the folder of the day's only experiment.
    shutil.copy(INPUT / "model.json", OUTPUT)
    sys.exit()

experiments = json.loads((INPUT / "experiments.json").read_text())["experiments"]
# A loss of NaN is reported as text.
finite = [experiment for experiment in experiments if not isinstance(experiment["metrics"]["val_loss"], str)]
if not finite:
    sys.exit("every experiment has diverged")
best = min(finite, key=lambda experiment: experiment["metrics"]["val_loss"])

shutil.copy(INPUT / best["folder"] / "model.json", OUTPUT)
print(f"picked {best['params']} of {len(experiments)} experiments, with val_loss {best['metrics']['val_loss']:.4f}")
