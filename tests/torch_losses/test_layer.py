import copy
import pickle

import numpy as np
import pytest
from sklearn.metrics import f1_score

from tests.game.brute_force import METRICS, brute_force_loss

torch = pytest.importorskip("torch")

from plugin_threshold.torch import MetricLayer  # noqa: E402

OUTPUTS = torch.tensor([1.05, -0.65, 0.2, -1.5, 0.55], dtype=torch.float64)
LABELS = torch.tensor([1, 0, 0, 1, 0])


def loss_and_gradient(layer, outputs, labels):
    outputs = outputs.clone().requires_grad_()
    loss = layer(outputs, labels)
    loss.backward()
    return loss.detach(), outputs.grad


def test_the_loss_is_the_game_on_outputs_over_n():
    expected = brute_force_loss(*METRICS["mcc"], OUTPUTS.numpy() / 5, LABELS.numpy())
    assert MetricLayer("mcc", solver="exact")(OUTPUTS, LABELS).item() == pytest.approx(expected)
    layer = MetricLayer("mcc", max_iter=5)
    assert layer.duality_gap is None
    value = layer(OUTPUTS, LABELS).item()
    assert value < expected <= value + layer.duality_gap < expected + 0.5


@pytest.mark.parametrize(("metric", "constraints"), [("f1", None), ("kappa", None), ("precision", "recall >= 0.8")])
def test_gradients_agree_with_finite_differences(metric, constraints):
    layer = MetricLayer(metric, constraints=constraints, solver="exact", reduction="none")
    outputs = torch.randn(6, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0), requires_grad=True)
    labels = torch.tensor([[1, 0], [0, 0], [1, 1], [0, 1], [0, 0], [1, 0]])
    assert torch.autograd.gradcheck(lambda outputs: -3 * layer(outputs, labels), outputs, eps=1e-5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("label_dtype", [torch.bool, torch.int64, torch.float32])
def test_dtypes(dtype, label_dtype):
    layer, outputs = MetricLayer("f1"), OUTPUTS.to(dtype)
    loss, gradient = loss_and_gradient(layer, outputs, LABELS.to(label_dtype))
    precise_loss, precise_gradient = loss_and_gradient(layer, outputs.double(), LABELS)
    torch.testing.assert_close(loss, precise_loss.to(torch.promote_types(dtype, label_dtype)))
    torch.testing.assert_close(gradient, precise_gradient.to(dtype))


@pytest.mark.parametrize("output_shape", [(5,), (5, 1)])
@pytest.mark.parametrize("label_shape", [(5,), (5, 1)])
def test_a_column_is_a_vector(output_shape, label_shape):
    layer = MetricLayer("f1")
    loss, gradient = loss_and_gradient(layer, OUTPUTS.reshape(output_shape), LABELS.reshape(label_shape))
    expected_loss, expected_gradient = loss_and_gradient(layer, OUTPUTS, LABELS)
    assert loss.shape == ()
    assert loss == expected_loss
    assert torch.equal(gradient, expected_gradient.reshape(output_shape))


def test_a_matrix_is_one_problem_per_column():
    outputs, labels = torch.stack([OUTPUTS, -OUTPUTS, 2 * OUTPUTS]).T, torch.stack([LABELS, LABELS, 1 - LABELS]).T
    layer = MetricLayer("f1", solver="exact")
    losses, gradients = zip(*(loss_and_gradient(layer, outputs[:, j], labels[:, j]) for j in range(3)), strict=True)
    losses, gradients = torch.stack(losses), torch.stack(gradients, dim=1)
    torch.testing.assert_close(loss_and_gradient(layer, outputs, labels), (losses.mean(), gradients / 3))
    torch.testing.assert_close(MetricLayer("f1", solver="exact", reduction="sum")(outputs, labels), losses.sum())
    torch.testing.assert_close(MetricLayer("f1", solver="exact", reduction="none")(outputs, labels), losses)


@pytest.mark.parametrize(("metric", "constraints"), [("f1", None), ("mcc", None), ("precision", "recall >= 0.8")])
def test_ragged_batches_and_batches_of_one_row_or_one_class(metric, constraints):
    layer = MetricLayer(metric, constraints=constraints)
    for n in (7, 1, 2, 7):
        for label in (0, 1):
            wrong = torch.full((n,), 30.0 * (1 - 2 * label))
            loss, gradient = loss_and_gradient(layer, wrong, torch.full((n,), label))
            assert loss > 25
            torch.testing.assert_close(gradient, wrong.sign() / n, atol=0.01, rtol=0)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_without_gradients(mode):
    layer, outputs = MetricLayer("f1"), OUTPUTS.clone().requires_grad_()
    with mode():
        loss = layer(outputs, LABELS)
    assert not loss.requires_grad
    assert loss == layer(outputs, LABELS)


def test_the_loss_follows_the_device_of_the_outputs_and_not_the_default():
    layer = MetricLayer("f1")
    with torch.device("meta"):
        loss = layer(OUTPUTS, LABELS)
    assert loss.device == OUTPUTS.device
    assert loss == layer(OUTPUTS, LABELS)


def test_autocast_and_compile():
    layer, weights = MetricLayer("f1"), torch.ones(1, 1, requires_grad=True)

    def step():
        return layer(OUTPUTS.float()[:, None] @ weights, LABELS)

    expected = torch.autograd.grad(step(), weights)
    with torch.autocast("cpu"):
        loss = step()
    torch.testing.assert_close(torch.autograd.grad(loss, weights), expected, atol=0.02, rtol=0)
    torch.testing.assert_close(torch.autograd.grad(torch.compile(step, backend="eager")(), weights), expected)


def test_it_prints_copies_and_pickles_as_a_module_without_parameters():
    layer = MetricLayer("precision", constraints="recall >= 0.8")
    assert repr(layer) == "MetricLayer('precision', constraints=['recall >= 0.8'], solver='fast')"
    assert not layer.state_dict()
    loss = layer(OUTPUTS, LABELS)
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert twin(OUTPUTS, LABELS) == loss


@pytest.mark.parametrize(
    ("outputs", "labels", "error", "message"),
    [
        (torch.tensor([0.0, np.nan]), torch.ones(2), ValueError, "1 of the 2 outputs are NaN or infinite"),
        (torch.tensor([-np.inf, np.inf]), torch.ones(2), ValueError, "2 of the 2 outputs are NaN or infinite"),
        (OUTPUTS, 2 * LABELS - 1, ValueError, "must be 0 or 1; got -1"),
        (OUTPUTS, 0.9 * LABELS, ValueError, "must be 0 or 1; got 0.9"),
        (OUTPUTS, LABELS * np.nan, ValueError, "must be 0 or 1; got nan"),
        (OUTPUTS, LABELS[:4], ValueError, r"shape \(5,\) but the labels have \(4,\)"),
        (OUTPUTS, LABELS[None], ValueError, r"shape \(5,\) but the labels have \(1, 5\)"),
        (torch.zeros(5, 2), LABELS, ValueError, "one output for two classes"),
        (torch.zeros(2, 2, 2), torch.zeros(2, 2, 2), ValueError, r"must have shape .* got \(2, 2, 2\)"),
        (torch.zeros(0), torch.zeros(0), ValueError, "not be empty"),
        (torch.zeros(1025), torch.zeros(1025), ValueError, "1025 rows is past the limit of 1024"),
        (LABELS, OUTPUTS, TypeError, "outputs must be floats"),
        (OUTPUTS, LABELS.numpy(), TypeError, "labels must be a tensor"),
    ],
)
def test_bad_batches(outputs, labels, error, message):
    layer = MetricLayer("f1")
    with pytest.raises(error, match=message):
        layer(outputs, labels)
    assert layer.duality_gap is None


def test_bad_options():
    with pytest.raises(ValueError, match=r"past the limit of 64 .* solver='fast'"):
        MetricLayer("f1", solver="exact")(torch.zeros(65), torch.zeros(65))
    with pytest.raises(ValueError, match="reduction must be"):
        MetricLayer("f1", reduction="average")


def decisions_after_training(criterion):
    """A linear model's decisions on new rows, for a rare class that overlaps the other."""
    random = torch.Generator().manual_seed(0)
    y = torch.rand(10_000, generator=random) < 0.15
    X = torch.randn(len(y), 2, generator=random) + 0.8 * y[:, None]
    weights, bias = (torch.zeros(size, requires_grad=True) for size in (2, 1))
    optimizer = torch.optim.Adam([weights, bias], lr=0.05)
    for batch in torch.arange(6400).split(64):
        optimizer.zero_grad()
        criterion(X[batch] @ weights + bias, y[batch].float()).backward()
        optimizer.step()
    return y[6400:].numpy(), (X[6400:] @ weights + bias >= 0).numpy()


def test_training_for_f1_beats_cross_entropy_at_one_half():
    ours, usual = (f1_score(*decisions_after_training(c)) for c in (MetricLayer("f1"), torch.nn.BCEWithLogitsLoss()))
    assert ours > usual + 0.1


def test_training_under_a_recall_constraint():
    actual, decided = decisions_after_training(MetricLayer("precision", constraints="recall >= 0.8"))
    assert decided[actual].mean() > 0.75
    assert actual[decided].mean() > 1.2 * actual.mean()
