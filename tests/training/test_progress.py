from gt_jax.training.config import TrainingConfig
from gt_jax.training.progress import Progress


def test_the_loss_breaks_ties_and_stands_in_for_an_undefined_metric():
    def best_of(*epochs):
        progress = Progress()
        for epoch, (auc, loss) in enumerate(epochs, 1):
            progress.is_best(epoch, {"roc_auc": auc, "loss": loss}, "roc_auc")
        return progress.best_epoch

    assert best_of((0.6, 0.1), (0.8, 0.9), (0.7, 0.2)) == 2
    assert best_of((1.0, 0.3), (1.0, 0.1), (1.0, 0.2)) == 2
    assert best_of((None, 0.3), (None, 0.1), (None, 0.2)) == 2
    assert best_of((None, None), (None, None), (None, None)) == 3


def test_a_plateau_cuts_the_rate_and_stops_at_the_floor():
    config = TrainingConfig(schedule="plateau", plateau_patience=2, final_learning_rate=3e-4)
    progress = Progress(best_epoch=1)
    assert [epoch for epoch in range(1, 9) if progress.on_plateau(epoch, config)] == [4, 7]
    assert progress.reason_to_stop(config, 0.5) is None
    assert "below 0.0003" in progress.reason_to_stop(config, 0.25)
