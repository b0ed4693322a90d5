"""Mixed precision, saved checkpoints and activation checkpointing work as they do with BCEWithLogitsLoss."""

import json
import pickle
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")

import torch.distributed.checkpoint as distributed  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402

from plugin_threshold.torch import GlobalObjectiveLoss, MetricLayer, ReweightedLoss  # noqa: E402
from tests.torch_losses.test_weighted_losses import LABELS, LOSSES, OUTPUTS, X, Y, after, each_loss, step  # noqa: E402

ALL = LOSSES | {"layer": lambda: MetricLayer("f1", max_iter=5)}
with_the_layer = pytest.mark.parametrize("make", ALL.values(), ids=ALL)
FLOATS = [torch.float32, torch.float16, torch.bfloat16]
STORED = Path(__file__).parents[1] / "stored" / "0.2.0-forms"


def assert_same_training(criterion, reference, outputs=OUTPUTS, labels=LABELS):
    for _ in range(6):
        steps = [step(each, -outputs, labels) for each in (criterion, reference)]
        torch.testing.assert_close(*steps, rtol=0, atol=0)


def scaled_step(criterion, features, *, loss_in_autocast=True):
    """The loss, and how far a step under float16 moves the weights."""
    weights = torch.tensor([[0.5], [-0.5]], requires_grad=True)
    start = weights.detach().clone()
    optimizer = torch.optim.SGD([weights], lr=1)
    scaler = torch.amp.GradScaler("cpu")
    with torch.autocast("cpu", torch.float16):
        outputs = (features @ weights).squeeze(1)
    with torch.autocast("cpu", torch.float16, enabled=loss_in_autocast):
        loss = criterion(outputs, Y[:64].float())
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    return loss, weights.detach() - start


@with_the_layer
@pytest.mark.parametrize("loss_in_autocast", [True, False])
def test_a_gradient_scaler_takes_its_first_step(make, loss_in_autocast):
    features = X[:64] / 4
    loss, move = scaled_step(make(), features, loss_in_autocast=loss_in_autocast)
    usual, _ = scaled_step(torch.nn.BCEWithLogitsLoss(), features, loss_in_autocast=loss_in_autocast)
    _, gradient = step(make(), features @ torch.tensor([0.5, -0.5]), Y[:64])
    assert loss.dtype == usual.dtype == torch.float32
    torch.testing.assert_close(move.ravel(), -gradient @ features, rtol=0.02, atol=1e-3)


@with_the_layer
def test_outputs_that_overflow_skip_the_step_and_teach_nothing(make):
    features = X[:64].clone()
    features[3, 0] = 1e6
    criterion = make()
    for each in (torch.nn.BCEWithLogitsLoss(), criterion):
        loss, move = scaled_step(each, features)
        assert not loss.isfinite()
        assert not move.any()
    assert_same_training(criterion, make(), OUTPUTS[:20], LABELS[:20])


@with_the_layer
def test_autocast_still_refuses_wrong_labels(make):
    with torch.autocast("cpu", torch.float16), pytest.raises(ValueError, match="must be 0 or 1"):
        make()(OUTPUTS.half() / 0, 2 * LABELS)


@each_loss
@pytest.mark.parametrize("dtype", FLOATS)
def test_a_checkpoint_that_was_cast_resumes_exactly(make, dtype):
    # More rows than float16 can count.
    outputs, labels = OUTPUTS.repeat(10, 1), LABELS.repeat(10, 1)
    criterion = after(23, make(), outputs, labels)
    resumed = make()
    resumed.load_state_dict({name: value.to(dtype) for name, value in criterion.state_dict().items()})
    assert_same_training(resumed, criterion)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_checkpoint_of_release_0_2_0_loads_after_a_cast(dtype):
    stored = pickle.loads((STORED / "torch-state.pickle").read_bytes())
    losses = torch.nn.ModuleList([ReweightedLoss("mcc"), GlobalObjectiveLoss("average_precision")])
    losses.load_state_dict({name: torch.tensor(value).to(dtype) for name, value in stored.items()})
    for loss, original in zip(losses, pickle.loads((STORED / "torch-losses.pickle").read_bytes()), strict=True):
        torch.testing.assert_close(loss.class_weights, original.class_weights, rtol=0.01, atol=0)


@pytest.mark.parametrize("alias", ["dice", "iou", "youden", "matthews_corrcoef"])
def test_a_checkpoint_of_release_0_2_0_loads_under_an_alias(alias):
    stored = json.loads((STORED.with_name("0.2.0-aliases") / "torch-states.json").read_text())[alias]
    loss = ReweightedLoss(alias)
    loss.load_state_dict({name: torch.tensor(value, dtype=torch.float64) for name, value in stored["state"].items()})
    torch.testing.assert_close(loss.class_weights.float(), torch.tensor(stored["class_weights"]))


def test_an_averaged_state_is_refused_and_can_be_left_out():
    early, late = (after(n_steps, LOSSES["running"]()).state_dict() for n_steps in (2, 9))
    averaged = {name: (early[name].float() + late[name].float()) / 2 for name in early}
    criterion = LOSSES["running"]()
    with pytest.raises(ValueError, match=r"averaged or rounded.* as it was saved.* strict=False"):
        criterion.load_state_dict(averaged)
    criterion.load_state_dict({}, strict=False)
    assert_same_training(criterion, LOSSES["running"]())
    criterion.load_state_dict(late)
    assert_same_training(criterion, after(9, LOSSES["running"]()))


def through_a_distributed_checkpoint(criterion, resumed, folder):
    distributed.save({"criterion": criterion}, checkpoint_id=folder)
    distributed.load({"criterion": resumed}, checkpoint_id=folder)
    return resumed


@each_loss
@pytest.mark.parametrize("columns", [0, slice(None)], ids=["vector", "matrix"])
@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_a_new_loss_loads_a_distributed_checkpoint(make, columns, tmp_path):
    batch = OUTPUTS[:, columns], LABELS[:, columns]
    criterion = after(23, make(), *batch)
    assert_same_training(through_a_distributed_checkpoint(criterion, make(), tmp_path), criterion, *batch)


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_a_loss_of_very_many_columns_loads_a_distributed_checkpoint_after_one_batch(tmp_path):
    batch = OUTPUTS[:20].repeat(1, 400), LABELS[:20].repeat(1, 400)
    criterion, resumed = (after(n_steps, LOSSES["running"](), *batch) for n_steps in (5, 1))
    assert_same_training(through_a_distributed_checkpoint(criterion, resumed, tmp_path), criterion, *batch)


def directly(function, *inputs):
    return function(*inputs)


def reentrant(function, *inputs):
    return checkpoint(function, *inputs, use_reentrant=True)


def not_reentrant(function, *inputs):
    return checkpoint(function, *inputs, use_reentrant=False)


def training_steps(criterion, call, n_steps, n_heads=1):
    """The loss and the gradient of each step. The square makes a recomputation run past the end of the loss."""
    steps = []
    for _ in range(n_steps):
        outputs = OUTPUTS[:30].clone().requires_grad_()
        heads = [call(lambda x: criterion(x.tanh(), LABELS[:30]) ** 2, outputs + head) for head in range(n_heads)]
        loss = sum(heads)
        loss.backward()
        steps.append((loss.detach(), outputs.grad))
    return steps


@with_the_layer
@pytest.mark.parametrize("call", [reentrant, not_reentrant])
def test_activation_checkpointing_changes_no_step(make, call):
    torch.testing.assert_close(training_steps(make(), call, 25), training_steps(make(), directly, 25))


@each_loss
def test_a_loss_that_is_called_twice_in_a_step_keeps_its_gradients(make):
    torch.testing.assert_close(*(training_steps(make(), call, 3, n_heads=2) for call in (not_reentrant, directly)))
    # The first pass of reentrant checkpointing has gradients off, so both calls see the same weights.
    criterion = make()
    frozen = training_steps(make().eval(), directly, 1, n_heads=2)
    torch.testing.assert_close(training_steps(criterion, reentrant, 1, n_heads=2), frozen)
    assert not torch.equal(training_steps(criterion, reentrant, 1, n_heads=2)[0][0], frozen[0][0])


@pytest.mark.parametrize("n_passes", [1, 2])
def test_checkpointing_tells_two_calls_with_the_same_outputs_apart(n_passes):
    def gradient(call):
        generator = torch.Generator().manual_seed(0)
        outputs = torch.randn(32, generator=generator, requires_grad=True)
        labels = (torch.rand(32, generator=generator) < 0.2).float()
        criterion = ReweightedLoss("f1")
        loss = call(criterion, outputs, labels) + 3 * call(criterion, outputs, labels)
        for _ in range(n_passes):
            loss.backward(retain_graph=True)
        return outputs.grad

    plain = gradient(lambda criterion, *batch: criterion(*batch))
    torch.testing.assert_close(gradient(lambda *call: checkpoint(*call, use_reentrant=False)), plain)
