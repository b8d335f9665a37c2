"""The one training loop: transformers' Trainer, with checkpoints that resume exactly."""

import json
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from dialmark.errors import InputError
from dialmark_training import machine
from dialmark_training.batches import Draws, Encodings
from dialmark_training.learner import Learner, Tensors
from dialmark_training.monitor import Monitor
from dialmark_training.recipes import Recipe

CHECKPOINT_SECONDS = 300
WARM_UP_SHARE = 0.05
ADAMW_COPIES = 3  # a gradient and two moments for each trained weight


class Objective(torch.nn.Module):
    """What the Trainer sees of a learner, and so all that a checkpoint holds."""

    def __init__(self, learner: Learner) -> None:
        super().__init__()
        self.learner = learner
        self.trained = learner.trained

    def forward(self, batch: list[Tensors]) -> dict[str, torch.Tensor]:
        with machine.autocast():
            return {"loss": self.learner.loss(batch)}


class OneDevice(TrainingArguments):
    @property
    def n_gpu(self) -> int:
        # Given several, the Trainer would copy the Objective without the frozen models.
        return min(super().n_gpu, 1)


class Supervisor(TrainerCallback):
    """Between steps: validates, saves now and then, and stops when a signal has asked for it."""

    def __init__(self, recipe: Recipe, monitor: Monitor, validate: Callable[[int], None]) -> None:
        self.monitor, self.validate = monitor, validate
        count = min(recipe.validations, recipe.steps)
        self.validation_steps = {recipe.steps * each // count for each in range(1, count)}
        self.saved_at = time.monotonic()
        self.stopping = False

    def on_step_end(self, args: Any, state: Any, control: Any, model: Any = None, **_: Any) -> None:
        if state.global_step in self.validation_steps:
            model.eval()
            self.validate(state.global_step)
        control.should_training_stop |= self.stopping
        due = time.monotonic() - self.saved_at > CHECKPOINT_SECONDS
        if due or control.should_training_stop:
            control.should_save = True
            self.saved_at = time.monotonic()

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        state.log_history.clear()  # it would grow in every checkpoint; the CSV has it
        if "loss" not in logs:
            return
        if not math.isfinite(logs["loss"] + logs["grad_norm"]):
            raise InputError(
                f"The loss stopped being a number at step {state.global_step}. "
                "Train again with a lower --learning-rate and another --out."
            )
        self.monitor.note(state.global_step, logs)


def fit(
    learner: Learner,
    encodings: Encodings,
    recipe: Recipe,
    checkpoints: Path,
    log_file: Path,
    validate: Callable[[int], None],
) -> None:
    """Train to the recipe's last step from the latest checkpoint, or raise KeyboardInterrupt."""
    objective = Objective(learner)
    weights = [weight for weight in objective.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, recipe.learning_rate, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: rate_share(recipe, step))
    done = saved_steps(checkpoints)
    monitor = Monitor(recipe, done, log_file)
    supervisor = Supervisor(recipe, monitor, validate)
    trainer = Trainer(
        model=objective,
        args=_arguments(recipe, checkpoints),
        train_dataset=Draws(encodings, recipe),
        data_collator=lambda batch: {"batch": batch},
        optimizers=(optimizer, schedule),
        callbacks=[supervisor],
    )
    trainer.remove_callback(PrinterCallback)
    with monitor, _stopping_gently(supervisor), _repeatable():
        trainer.train(str(checkpoints / f"checkpoint-{done}") if done else None)
    objective.eval()
    if supervisor.stopping:
        raise KeyboardInterrupt


def require_room_for_step(learner: Learner, example: Tensors, recipe: Recipe) -> None:
    """Measure what one more example in a batch takes, and refuse a batch that won't fit."""
    objective = Objective(learner).eval()
    row = {name: tensor.to(machine.device()) for name, tensor in example.items()}
    with torch.random.fork_rng():
        one, two = (machine.activation_bytes(partial(objective, [row] * n)) for n in (1, 2))
    state = ADAMW_COPIES * sum(weight.nbytes for weight in objective.parameters())
    needed = state + one + (two - one) * (recipe.batch_size - 1)
    machine.require_memory(needed, f"A batch of {recipe.batch_size}", machine.SMALLER_BATCH)


def rate_share(recipe: Recipe, step: int) -> float:
    """The share of the highest learning rate to use after `step` steps."""
    if recipe.drop_at is not None:
        return 1.0 if step < recipe.drop_at else 0.01
    warm_up = math.ceil(recipe.steps * WARM_UP_SHARE)
    return min((step + 1) / warm_up, (recipe.steps - step) / (recipe.steps - warm_up + 1))


def saved_steps(checkpoints: Path) -> int:
    """The step of the latest whole checkpoint. The Trainer writes its state file last."""
    steps = [0]
    for file in checkpoints.glob("checkpoint-*/trainer_state.json"):
        with suppress(ValueError):  # killed while writing it
            steps.append(json.loads(file.read_bytes())["global_step"])
    return max(steps)


def _arguments(recipe: Recipe, checkpoints: Path) -> TrainingArguments:
    return OneDevice(
        output_dir=str(checkpoints),
        max_steps=recipe.steps,
        per_device_train_batch_size=recipe.batch_size,
        gradient_accumulation_steps=recipe.accumulate,
        train_sampling_strategy="sequential",
        seed=recipe.seed,
        use_cpu=machine.device() == "cpu",
        save_strategy="no",
        save_total_limit=1,
        logging_steps=1,
        logging_nan_inf_filter=False,
        remove_unused_columns=False,
        dataloader_pin_memory=False,
        disable_tqdm=True,
        report_to="none",
    )


@contextmanager
def _stopping_gently(supervisor: Supervisor) -> Iterator[None]:
    """Ctrl-C or SIGTERM lets the step end and saves it. A second signal stops at once."""

    def on_signal(*_: object) -> None:
        if supervisor.stopping:
            raise KeyboardInterrupt
        supervisor.stopping = True
        supervisor.monitor.show("Saving a checkpoint after this step")

    in_main = threading.current_thread() is threading.main_thread()  # no other may take signals
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    before = {number: signal.signal(number, on_signal) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _repeatable() -> Iterator[None]:
    """The CPU's kernels are deterministic as they are. CUDA's must be asked."""
    before = torch.are_deterministic_algorithms_enabled()
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(before or machine.device() == "cuda")
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before)
