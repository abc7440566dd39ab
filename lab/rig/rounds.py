"""How often the slow tests repeat. `LAB_ROUNDS=20 lab/run -k "unattended or scenarios"` is the long run."""

import os

ROUNDS = int(os.environ.get("LAB_ROUNDS", "2"))
