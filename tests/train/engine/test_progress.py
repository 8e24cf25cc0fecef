import pytest
from msgspec.structs import replace

from train.config import StageConfig, TrainConfig
from train.engine.progress import Progress


def test_get_learning_rate_factor_warms_up_holds_and_decays_to_zero():
    config = TrainConfig(steps=1000)
    steps = [Progress(step=step, stage_step=step) for step in (0, 49, 200, 300, 650, 1000)]
    factors = [
        progress.get_learning_rate_factor(config.restoration, progress.get_stage_fraction(config, 1))
        for progress in steps
    ]
    assert factors == pytest.approx([0.01, 0.5, 1, 1, 0.5, 0])


def test_get_stage_fraction_follows_a_time_budget():
    config = replace(TrainConfig(), steps=None, minutes=10)
    assert Progress(elapsed_seconds=450, stage_start_fraction=0.5).get_stage_fraction(
        config, 1
    ) == pytest.approx(0.5)


def test_record_validation_halves_the_learning_rate_on_a_plateau():
    progress, factors = Progress(stage_step=1000), []
    for error in (5, 4, 4.1, 4.2, 4, 3, 3, 3, 3):
        progress.record_validation(error)
        factors.append(progress.get_learning_rate_factor(StageConfig(schedule="plateau"), 0.5))
    assert factors == [1, 1, 1, 1, 0.5, 0.5, 0.5, 0.5, 0.25]
