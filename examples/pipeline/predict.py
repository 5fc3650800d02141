"""Predicts for one shard with the model that was picked."""

import json
import os
from pathlib import Path

from inference import Model

# The inputs are in the order of their jobs' ids.
PICK, PREPARE = map(Path, os.environ["TFMESOS_INPUT_DIRS"].split(":"))
OUTPUT = Path(os.environ["TFMESOS_OUTPUT_DIR"])

model = Model(PICK)
shard = json.loads((PREPARE / f"shard-{os.environ['TFMESOS_ARRAY_INDEX']}.json").read_text())
(OUTPUT / "predictions.json").write_text(json.dumps({"day": model.day, "x": shard, "y": [model.predict(x) for x in shard]}))
