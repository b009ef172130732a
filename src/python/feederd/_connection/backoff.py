"""The pause between two attempts at something that has to wait, such as a loading dataset."""

import time

BACKOFF_STEP_MS = 5
BACKOFF_LIMIT_MS = 100


def pause(failed_attempts: int) -> None:
    time.sleep(min(failed_attempts * BACKOFF_STEP_MS, BACKOFF_LIMIT_MS) / 1000)
