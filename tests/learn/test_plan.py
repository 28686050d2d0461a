import pytest
import torch

from mocap.learn.plan import Plan, warm_restarts


def test_the_thesis_s_rates_are_those_of_pytorch_s_warm_restarts():
    plan = Plan("adam", 0.01, 0, 620, cycles=warm_restarts(62))
    optimiser = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 0.01)
    optimiser.step()
    scheduler = torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(optimiser, 2, 2)
    for step in range(1, 620, 2):
        scheduler.step(step / 10)
        assert plan.rate_at(plan.done(step, 0)) == pytest.approx(scheduler.get_last_lr()[0], abs=1e-9)


@pytest.mark.parametrize(("epochs", "cycles"), [(0.5, (0.5,)), (5, (5,)), (7, (2, 5)), (62, (2, 4, 8, 16, 32))])
def test_any_length_ends_with_a_whole_cycle(epochs, cycles):
    assert warm_restarts(epochs) == cycles


def test_minutes_overrule_steps():
    assert [Plan("adam", 1, 0, 10, minutes=2).done(50, seconds) for seconds in (30, 500)] == [0.25, 1]
