"""How often the slow tests repeat. With `LAB_ROUNDS=20` they make their long run, as docs/testing.md says."""

import os

ROUNDS = int(os.environ.get("LAB_ROUNDS", "2"))
