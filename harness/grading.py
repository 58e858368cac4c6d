"""The evaluator, wired to this machine: labelled containers, and images within the disk budget."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from evaluation.files import Record
from evaluation.grading.evaluator import OFFICIAL_TIMEOUT, Evaluator
from harness.options.batch import MOST_DEFAULT_JOBS
from harness.sandboxes.cleanup import labels_for, remove_orphans
from harness.sandboxes.image_cache import ImageCache
from harness.settings import Settings


@contextmanager
def open_evaluator(
    rows: Mapping[str, Record], folder: Path, settings: Settings, timeout: int = OFFICIAL_TIMEOUT
) -> Iterator[Evaluator]:
    """An evaluator that pulls images as it needs them, and removes those that it pulled. Raises UserError."""
    jobs = settings.batch.jobs or min(os.cpu_count() or 1, MOST_DEFAULT_JOBS)
    images = ImageCache(folder, settings.sandboxes, settings.batch.disk_budget)
    evaluator = Evaluator(rows, folder, jobs, labels=labels_for, holding=images.holding, timeout=timeout)
    remove_orphans()
    with images, evaluator:
        yield evaluator
