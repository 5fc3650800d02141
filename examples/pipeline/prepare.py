"""Makes up a day's data: noisy points of y = x² to learn from, and shards of x to predict for."""

import json
import os
import random
from datetime import date, datetime
from pathlib import Path

OUTPUT = Path(os.environ["TFMESOS_OUTPUT_DIR"])

day = date.fromisoformat(os.environ["DAY"]) if "DAY" in os.environ else datetime.now().astimezone().date()
random.seed(day.toordinal())

x = [random.uniform(-1, 1) for _ in range(640)]
y = [value**2 + random.gauss(0, 0.02) for value in x]
(OUTPUT / "data.json").write_text(json.dumps({"day": day.isoformat(), "x": x, "y": y}))

for shard in range(int(os.environ["SHARDS"])):
    (OUTPUT / f"shard-{shard}.json").write_text(json.dumps([random.uniform(-1, 1) for _ in range(50)]))
