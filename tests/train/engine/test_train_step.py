import traceback

import pytest
import torch
from torch.distributions import Categorical
from torch.utils._python_dispatch import TorchDispatchMode

from degradations.common.settings import apply_overrides
from train.config import StageConfig
from train.data.sources import open_sources
from train.engine.distributed import DistributedContext
from train.engine.muon import Muon
from train.engine.train_step import TrainStep
from train.engine.trainer import Trainer
from train.presets import PRESETS
from train.stages.stage import Objective, TrainingStage
from train.stages.word_losses import compute_label_loss, get_attention_targets

SINGLE_CPU = DistributedContext(torch.device("cpu"))
PRESET_NAMES = ["tiny", "paper", "tsrn", "tatt", "lemma"]


@pytest.fixture
def train_steps(few_lines, small_settings, tmp_path):
    """Yield, for each stage of a preset, its `TrainStep` and a batch in the format for a GPU."""

    def iterate_stages(preset, changes=None):
        config = apply_overrides(PRESETS[preset], small_settings(preset, changes), "test")
        trainer = Trainer(config, open_sources([few_lines], None, 2), tmp_path, None, SINGLE_CPU, 0)
        trainer.loader.on_gpu = True
        for planned_stage in trainer.stages:
            yield (
                TrainStep(planned_stage.build(), planned_stage.config, SINGLE_CPU, False),
                trainer.loader[range(2)],
            )

    return iterate_stages


def copy_state(train_step):
    return {
        name: value.clone()
        for name, value in train_step.stage.state_dict().items()
        if value.is_floating_point()
    }


@pytest.mark.parametrize("preset", ["tiny", "guided", "paper", "tatt"])
@pytest.mark.parametrize(("corrupted_field", "value"), [("lr", torch.nan), ("hr", torch.inf)])
def test_train_step_skips_a_non_finite_loss_and_continues(train_steps, preset, corrupted_field, value):
    *_, (train_step, host_batch) = train_steps(preset)
    batch = host_batch.to(SINGLE_CPU.device)
    train_step.step([batch], 1, 0.5)
    before = copy_state(train_step)
    train_step.step(
        [batch._replace(**{corrupted_field: torch.full_like(getattr(batch, corrupted_field), value)})], 1, 0.5
    )
    assert train_step.consecutive_skip_count == 1
    torch.testing.assert_close(copy_state(train_step), before, atol=0, rtol=0)
    train_step.step([batch], 1, 0.5)
    assert train_step.consecutive_skip_count == 0
    assert all(value.isfinite().all() for value in copy_state(train_step).values())
    assert any(not torch.equal(value, before[name]) for name, value in copy_state(train_step).items())


class HostSyncRecorder(TorchDispatchMode):
    """Records the operations that would make the host wait for a GPU."""

    def __init__(self):
        super().__init__()
        self.stack_traces = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        masked = function is torch.ops.aten.index.Tensor and any(
            i is not None and i.dtype == torch.bool for i in args[1]
        )
        if masked or any(
            word in str(function) for word in ("local_scalar", "nonzero", "unique", "masked_select")
        ):
            self.stack_traces.append(traceback.format_stack(limit=6))
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("preset", PRESET_NAMES)
def test_train_step_never_synchronizes_with_the_host_and_is_finite_in_bfloat16(train_steps, preset):
    for train_step, host_batch in train_steps(preset, {"mixed_loss": preset != "tsrn"}):
        batch = host_batch.to(SINGLE_CPU.device)
        with HostSyncRecorder() as recorder:
            train_step.step([batch], 1, 0.5)
        assert not recorder.stack_traces, "".join(recorder.stack_traces[0])
        train_step.use_bfloat16 = True
        train_step.step([batch], 1, 0.5)
        assert train_step.consecutive_skip_count == 0


def test_marconet_losses_compile_to_one_graph(train_steps):
    ((train_step, host_batch),) = train_steps("tiny", {"mixed_loss": False})
    losses = train_step.stage.get_objectives()[0].compute_losses
    results = []
    for run in (losses, torch.compile(losses, backend="eager", fullgraph=True)):
        torch.manual_seed(0)
        results.append(run(host_batch.to(SINGLE_CPU.device), torch.tensor(0.5), None)[0])
    torch.testing.assert_close(*results)


def test_train_step_passes_the_curriculum_as_a_float_tensor_to_avoid_recompilation(train_steps):
    ((train_step, host_batch),) = train_steps("tiny")
    types = []
    train_step.objective_modules[0].register_forward_pre_hook(lambda _, inputs: types.append(inputs[1].dtype))
    for curriculum in (0.5, 1):
        train_step.step([host_batch.to(SINGLE_CPU.device)], 1, curriculum)
    assert types == [torch.float32] * 2


def test_train_step_accumulation_equals_one_large_batch():
    class Regression(TrainingStage):
        def get_objectives(self):
            return [
                Objective(lambda x, *_: ({"loss": self.model(x).square().mean()}, None), [(self.model, 1)])
            ]

    rows = torch.randn(8, 8)
    weights = []
    for batches in ([rows], rows.chunk(2)):
        torch.manual_seed(0)
        stage = Regression(torch.nn.Linear(8, 8), None)
        train_step = TrainStep(stage, StageConfig(optimiser="adam"), SINGLE_CPU, False)
        train_step.use_bfloat16 = False
        train_step.step(batches, 1, 0)
        weights.append(train_step.state_dict()["optimizers"][0]["adam"]["state"][0]["exp_avg"])
    torch.testing.assert_close(*weights)


@pytest.mark.parametrize("shape", [(16, 8, 3, 3), (48, 16)])
def test_muon_matches_torch_muon(shape):
    torch.manual_seed(0)
    layout = torch.channels_last if len(shape) == 4 else torch.contiguous_format
    actual = torch.nn.Parameter(torch.zeros(shape).contiguous(memory_format=layout))
    expected = torch.nn.Parameter(torch.zeros(shape).flatten(1))
    muon = Muon([(actual, 0.1)])
    reference = torch.optim.Muon([expected], 0.1, weight_decay=0, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        actual.grad = torch.randn_like(actual)
        expected.grad = actual.grad.flatten(1).clone()
        muon.step(1, torch.tensor(True))
        reference.step()
    assert (actual.flatten(1) - expected).norm() < 0.03 * expected.norm()  # torch's works in bfloat16


def test_train_step_updates_every_module_of_the_default_preset(few_lines, tmp_path):
    config = apply_overrides(PRESETS["compact"], {"crops": {"length": 1}}, "test")
    trainer = Trainer(config, open_sources([few_lines], None, 2), tmp_path, None, SINGLE_CPU, 0)
    train_step = TrainStep(trainer.stages[-1].build(), config.restoration, SINGLE_CPU, False)
    before = copy_state(train_step)
    train_step.step([trainer.loader[range(2)].to(SINGLE_CPU.device)], 1, 0.5)
    updated_modules = {
        name.split(".")[1] for name, value in copy_state(train_step).items() if not value.equal(before[name])
    }
    assert updated_modules >= {"encoder", "codebook", "generator", "sr"}


def test_lemma_mixed_loss_averages_label_and_distillation_losses_per_head(train_steps):
    *_, (train_step, host_batch) = train_steps("lemma", {"mixed_loss": True})
    stage = train_step.stage.eval()
    batch = host_batch.to(SINGLE_CPU.device)
    prediction = stage.model.recognizer(batch.lr)
    teacher_output = prediction._replace(
        logits=prediction.logits.roll(1, -1), vision_logits=prediction.vision_logits.roll(1, -1)
    )
    stage.teacher.forward = lambda _: teacher_output
    steps = get_attention_targets(batch)[1]
    soft = sum(
        torch.distributions.kl_divergence(Categorical(logits=expected / 3), Categorical(logits=actual / 3))[
            steps
        ].mean()
        for actual, expected in zip(prediction.stack_logits(), teacher_output.stack_logits(), strict=True)
    )
    loss = stage.get_objectives()[0].compute_losses(batch, None, None)[0]["classes"]
    assert loss.item() == pytest.approx(
        (compute_label_loss(prediction, batch) / 2 + 9 * soft / 2).item(), rel=1e-4
    )
