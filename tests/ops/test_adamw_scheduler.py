import paddle
import pytest
from paddle.optimizer.lr import ExponentialDecay, StepDecay

import paddle_gcn as pg


@pytest.mark.parametrize("kind", [pg.AdamW, paddle.optimizer.AdamW])
@pytest.mark.parametrize("first", [lambda: 0.3, lambda: StepDecay(0.3, 1)], ids=["rate", "other"])
def test_the_state_holds_the_scheduler_that_was_set_last(kind, first):
    def build():
        optimizer = kind(first(), parameters=paddle.nn.Linear(2, 1).parameters())
        scheduler = ExponentialDecay(0.8, 0.5)
        optimizer.set_lr_scheduler(scheduler)
        return optimizer, scheduler

    stopped, scheduler = build()
    scheduler.step()
    scheduler.step()
    resumed, scheduler = build()
    resumed.set_state_dict(stopped.state_dict())
    assert resumed.get_lr() == pytest.approx(0.2)
    scheduler.step()
    assert resumed.get_lr() == pytest.approx(0.1)
