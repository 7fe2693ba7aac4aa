"""Whole trainings, from pretrained checkpoints to saved ones, in turn or side by side."""

import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from legenda.captioner.decoding.consensus import save_frequencies
from legenda.captioner.encoder import Encoder
from legenda.captioner.inputs import feature_rows
from legenda.captioner.model import Captioner
from legenda.captioner.seen import SeenImages
from legenda.captioner.settings import Recipe
from legenda.captioner.train.banking import BankMaker
from legenda.captioner.train.distributed import ProcessGroup, process_group
from legenda.captioner.train.loop import Trainer, build
from legenda.captioner.train.sources import SourceSplits, captions_in, with_usable_text
from legenda.captioner.train.state import Progress
from legenda.core.allocator import reuse_freed_memory
from legenda.core.files import whole_or_nothing
from legenda.core.hashing import folder_digest
from legenda.core.parallel import can_fork, run_forked
from legenda.core.records import Epoch, RunRecord
from legenda.data.images import ImageStore
from legenda.metrics.lexical import fit_frequencies

# Is given a run as it starts, and gives the function that takes its epochs.
Tracker = Callable[[RunRecord], AbstractContextManager[Callable[[Epoch], None]]]

SIDE_BY_SIDE = 2  # at most, since a real training on a CPU takes over 2 GB


@dataclass(frozen=True)
class Output:
    """The checkpoint that a training saves for one of its sources."""

    source: SourceSplits
    record: RunRecord
    folder: Path


@dataclass(frozen=True)
class TrainingJob:
    encoder: str
    decoder: str
    recipe: Recipe
    seed: int
    images: ImageStore
    outputs: Sequence[Output]
    state: Path
    parent: str = ""  # a trained captioner, in place of the pretrained encoder and decoder
    also: Sequence[SourceSplits] = ()  # learned too, but neither validated nor saved

    @property
    def sources(self) -> list[SourceSplits]:
        sources = [*(output.source for output in self.outputs), *self.also]
        return [source.as_learned(self.recipe) for source in sources]


def run_jobs(jobs: Sequence[TrainingJob], track: Tracker, planned: int) -> None:
    """The jobs share their encoder. With a frozen one, a CPU runs two at once: a decoder alone
    keeps few cores busy.

    `planned` also counts the trainings that are done already. The number of threads changes how
    sums round, so a training must get as many whether or not its neighbour still has to run.
    """
    reuse_freed_memory()
    threads = torch.get_num_threads()
    workers = min(planned, threads, SIDE_BY_SIDE)
    with process_group() as group:
        if workers > 1 and group.size == 1 and jobs[0].recipe.freeze_encoder and can_fork():
            run_forked([partial(_cache_features, jobs)], 1, threads)  # all will wait for these
            trainings = [partial(_train, job, track, group) for job in jobs]
            run_forked(trainings, workers, threads // workers)
        else:
            for job in jobs:
                _train(job, track, group)


def _cache_features(jobs: Sequence[TrainingJob]) -> None:
    first = jobs[0]
    if first.parent:
        encoder = Captioner.load(first.parent, "fp32").encoder
    else:
        encoder = Encoder.pretrained(first.encoder)
    ids = [image for job in jobs for each in job.sources for image in [*each.train, *each.val]]
    feature_rows(encoder, first.images, ids, first.recipe.precision)


def _train(job: TrainingJob, track: Tracker, group: ProcessGroup) -> None:
    sources = with_usable_text(job.sources, job.decoder, job.recipe.max_tokens)
    with ExitStack() as stack:
        loggers = {}
        if group.is_main:
            _print_skipped_text(job.sources, sources)
            stack.enter_context(_locked(job.state))
            for output in job.outputs:
                loggers[output.source.name] = stack.enter_context(track(output.record))

        def log(source: str, epoch: Epoch) -> None:
            if group.is_main:
                _print_epoch(f"{job.outputs[0].record.system} on {source}", epoch)
                loggers[source](epoch)

        captioner = build(job.encoder, job.decoder, job.recipe, sources, job.seed, job.parent)
        trainer = Trainer(captioner, job.images, sources, job.recipe, job.seed, group)
        progress = trainer.fit(job.state, log)
        if group.is_main:
            seen = SeenImages.load(job.parent) if job.parent else SeenImages()
            seen, banks = seen.plus(job.images, trainer.tokens), None
            if job.recipe.caption_bank:
                banks = BankMaker(trainer.sources, job.encoder, trainer.step.precision)
            for output in job.outputs:
                _save(trainer, progress, output, seen, banks)


def _print_skipped_text(given: Sequence[SourceSplits], usable: Sequence[SourceSplits]) -> None:
    for before, after in zip(given, usable, strict=True):
        count, kept = (len(captions_in(each.text)) for each in (before, after))
        if kept < count:
            sys.stderr.write(
                f"{before.name}: {count - kept:,} of {count:,} captions without pictures are"
                " skipped, as longer than max_tokens or for a very rare token\n"
            )


def _print_epoch(title: str, epoch: Epoch) -> None:
    """In one write, and over the progress bar that the other training may have drawn."""
    values = "  ".join(f"{name} {value:.4g}" for name, value in epoch)
    clear_line = "\r\x1b[K" if sys.stderr.isatty() else "\r"
    sys.stderr.write(f"{clear_line}{title}:  {values}\n")


def _save(
    trainer: Trainer, progress: Progress, output: Output, seen: SeenImages, banks: BankMaker | None
) -> None:
    source = next(each for each in trainer.sources if each.name == output.source.name)
    trainer.select_best(progress, source.name)
    shutil.rmtree(output.folder, ignore_errors=True)
    with whole_or_nothing(output.folder) as draft:
        trainer.captioner.save(draft)
        save_frequencies(fit_frequencies(source.train.values()), draft)
        if banks:
            banks.bank(source, trainer.pooled).save(draft)
        seen.save(draft)
        results = {
            "params": output.record.params | {"computed_in": trainer.step.precision},
            "curve": [Epoch.model_validate(each) for each in progress.curves[source.name]],
            "best_epoch": progress.best_epochs[source.name],
            "seconds": progress.seconds,
            "parameters": trainer.captioner.parameters,
            "weights": folder_digest(draft),
        }
        output.record.model_copy(update=results).save(draft)
        # Read-only, since hard links will share these bytes. And readable as the umask allows,
        # where safetensors lets no other account read its file.
        mode = (draft / "run.json").stat().st_mode & 0o444
        for file in draft.iterdir():
            file.chmod(mode)


@contextmanager
def _locked(state: Path) -> Iterator[None]:
    """Two queued experiments may be one training. The second waits, and finds it done."""
    lock = FileLock(state.with_suffix(".lock"))
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        print("waiting for another stage, which holds the same training", file=sys.stderr)
        held = lock.acquire()
    with held:
        yield
