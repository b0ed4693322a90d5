import copy
import io
import math
import pickle

import pytest
from sklearn.metrics import average_precision_score, f1_score, precision_score, recall_score

from plugin_threshold import Metric, find_threshold, get_metric
from tests import oracle

torch = pytest.importorskip("torch")

from plugin_threshold.torch import GlobalObjectiveLoss, ReweightedLoss  # noqa: E402

LOSSES = {
    "running": lambda **options: ReweightedLoss("mcc", **options),
    "duple": lambda **options: ReweightedLoss("q_mean", method="duple", **options),
    "dame": lambda **options: ReweightedLoss("f1", method="dame", **options),
    "f2": lambda **options: GlobalObjectiveLoss("f2", errors="bounds", loss="logistic", **options),
    "ranking": lambda **options: GlobalObjectiveLoss("average_precision", **options),
    "precision": lambda **options: GlobalObjectiveLoss("precision", constraints="recall >= 0.8", **options),
    "recall": lambda **options: GlobalObjectiveLoss("recall", constraints="precision >= 0.6", **options),
}
each_loss = pytest.mark.parametrize("make", LOSSES.values(), ids=LOSSES)

_random = torch.Generator().manual_seed(0)
Y = torch.rand(60_000, generator=_random) < 0.15
X = torch.randn(len(Y), 2, generator=_random) + torch.tensor([1.6, 0]) * Y[:, None]
OUTPUTS, LABELS = (X[:900, 0].double() - 1).reshape(300, 3), Y[:900].reshape(300, 3)


def step(criterion, outputs=OUTPUTS, labels=LABELS):
    outputs = outputs.clone().requires_grad_()
    loss = criterion(outputs, labels)
    loss.sum().backward()
    return loss.detach(), outputs.grad


def after(n_steps, criterion, outputs=OUTPUTS, labels=LABELS):
    for _ in range(n_steps):
        step(criterion, outputs, labels)
    return criterion


def trained_outputs(criterion, start=(0.0, 0.3, 0.0)):
    """A linear model's outputs on new rows, and their labels."""
    weights = torch.tensor(start, requires_grad=True)
    optimizer = torch.optim.Adam([weights])
    for index, batch in enumerate(torch.arange(51_200).split(128)):
        optimizer.param_groups[0]["lr"] = 0.05 * (1 - index / 400)
        optimizer.zero_grad()
        criterion(X[batch] @ weights[:2] + weights[2], Y[batch]).backward()
        optimizer.step()
    return Y[51_200:].numpy(), (X[51_200:] @ weights[:2] + weights[2]).detach().numpy()


@pytest.mark.parametrize(
    ("metric", "criterion"),
    [
        *((metric, ReweightedLoss(metric)) for metric in ("f1", "mcc", "h_mean", "jaccard")),
        ("q_mean", ReweightedLoss("q_mean", method="duple")),
        ("f1", ReweightedLoss("f1", method="dame")),
        ("f1", GlobalObjectiveLoss("f1")),
        ("f2", GlobalObjectiveLoss("f2", loss="logistic")),
    ],
    ids=str,
)
def test_training_comes_near_the_best_threshold_on_the_true_feature(metric, criterion):
    y, outputs = trained_outputs(criterion)
    assert get_metric(metric)(y, outputs >= 0) > find_threshold(y, X[51_200:, 0], metric).value - 0.025


def test_training_meets_a_target():
    y, outputs = trained_outputs(LOSSES["precision"]())
    assert recall_score(y, outputs >= 0) == pytest.approx(0.8, abs=0.04)
    y, outputs = trained_outputs(LOSSES["recall"]())
    assert precision_score(y, outputs >= 0) == pytest.approx(0.6, abs=0.04)


def test_the_published_bounds_give_more_recall_than_was_asked():
    y, outputs = trained_outputs(GlobalObjectiveLoss("precision", constraints="recall >= 0.8", errors="bounds"))
    assert recall_score(y, outputs >= 0) > 0.88


def test_training_for_average_precision_finds_the_best_ranking():
    y, outputs = trained_outputs(GlobalObjectiveLoss(average_precision_score))
    assert average_precision_score(y, outputs) > average_precision_score(y, X[51_200:, 0]) - 0.005


@pytest.mark.parametrize("method", ["running", "dame"])
@pytest.mark.parametrize("metric", ["f1", f1_score, lambda tp, fp, fn: 2 * tp / (2 * tp + fp + fn)])
def test_the_weights_for_f1_put_the_threshold_at_half_of_f1(metric, method):
    positive, negative = after(40, ReweightedLoss(metric, method=method)).class_weights
    halves = f1_score(LABELS, OUTPUTS >= 0, average=None) / 2
    assert (negative / (positive + negative)).tolist() == pytest.approx(halves, abs=1e-3)


def test_duple_counts_every_batch_alike():
    criterion, outputs, labels = ReweightedLoss("g_mean", method="duple"), X[:12_800, 0].sort().values, Y[:12_800]
    for batch in torch.arange(12_800).split(400):
        step(criterion, outputs[batch], labels[batch])
    tp, _, _, tn = oracle.counts(labels, outputs >= 0)
    assert (criterion.class_weights[0] / criterion.class_weights[1]).item() == pytest.approx(tn / tp, rel=1e-3)


def test_a_cost_gives_weighted_cross_entropy():
    criterion = after(1, ReweightedLoss(Metric("fp + 4 * fn", greater_is_better=False)), OUTPUTS[:, 0], LABELS[:, 0])
    usual = torch.nn.BCEWithLogitsLoss(criterion.class_weights[1], pos_weight=torch.tensor(4.0))
    torch.testing.assert_close(*(step(each, OUTPUTS[:, 0], LABELS[:, 0].double()) for each in (criterion, usual)))


def test_at_a_fixed_multiplier_the_logistic_objective_is_weighted_cross_entropy():
    criterion = after(5, LOSSES["recall"](loss="logistic"))
    usual = torch.nn.BCEWithLogitsLoss(torch.where(LABELS, *criterion.class_weights) / math.log(2))
    torch.testing.assert_close(step(criterion), step(usual, labels=LABELS.double()))


@pytest.mark.parametrize(("margin", "is_violated"), [(0.02, True), (-0.02, False)])
def test_the_multiplier_rises_exactly_when_the_target_is_missed(margin, is_violated):
    outputs, labels = OUTPUTS[:, 0], LABELS[:, 0]
    for metric, other, measure, pressed in (
        ("precision", "recall", recall_score, 0),
        ("recall", "precision", precision_score, 1),
    ):
        criterion = GlobalObjectiveLoss(metric, constraints=f"{other} >= {measure(labels, outputs >= 0) + margin}")
        before, later = (after(3, criterion, outputs, labels).class_weights[pressed] for _ in range(2))
        assert (later > before) == is_violated


def test_flagging_nothing_relaxes_a_precision_target():
    criterion, outputs = LOSSES["recall"](), OUTPUTS - 10
    before, later = (after(5, criterion, outputs).class_weights[1] for _ in range(2))
    assert (later < before).all()


@each_loss
def test_gradients_agree_with_finite_differences(make):
    criterion = after(3, make(reduction="none")).eval()
    assert torch.autograd.gradcheck(
        lambda outputs: criterion(outputs, LABELS[:5]), OUTPUTS[:5].clone().requires_grad_()
    )


@each_loss
def test_a_matrix_is_one_problem_per_column(make):
    alone = torch.stack(
        [step(after(25, make(), *column), *column)[0] for column in zip(OUTPUTS.T, LABELS.T, strict=True)]
    )
    for reduction, expected in (("none", alone), ("mean", alone.mean()), ("sum", alone.sum())):
        torch.testing.assert_close(step(after(25, make(reduction=reduction)))[0], expected)


@each_loss
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_shapes_and_dtypes(make, dtype):
    outputs, labels = OUTPUTS[:, 0].to(dtype), LABELS[:, 0]
    precise = step(after(3, make(), outputs.double(), labels), outputs.double(), labels)
    for batch in ((outputs[:, None], labels.long()), (outputs, labels.half()[:, None])):
        loss, gradient = step(after(3, make().to(dtype), *batch), *batch)
        torch.testing.assert_close((loss, gradient.ravel()), tuple(each.to(dtype) for each in precise))


@each_loss
def test_batches_of_one_row_or_one_class_push_the_right_way(make):
    criterion = make()
    for n, label in [(7, 0)] * 30 + [(1, 1), (2, 0), (1, 0), (7, 1)] * 3:
        wrong = torch.full((n,), 0.5 - label)
        _, gradient = step(criterion, wrong, torch.full((n,), label))
        assert (gradient * wrong >= 0).all()
    assert (criterion.class_weights > 0).all()


@each_loss
def test_the_state_moves_only_while_training(make):
    criterion = after(3, make())
    before = copy.deepcopy(criterion.state_dict())
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            criterion(OUTPUTS, LABELS)
    step(criterion.eval())
    for outputs, labels, message in (
        (OUTPUTS.log(), LABELS, "NaN or infinite"),
        (OUTPUTS / 0, LABELS, "NaN or infinite"),
        (OUTPUTS, 2 * LABELS - 1, "must be 0 or 1"),
        (OUTPUTS[:, :2], LABELS[:, :2], "earlier batches had 3"),
    ):
        with pytest.raises(ValueError, match=message):
            step(criterion.train(), outputs, labels)
    torch.testing.assert_close(criterion.state_dict(), before, rtol=0, atol=0)
    assert not torch.equal(*(next(iter(state.values())) for state in (after(1, criterion).state_dict(), before)))


@each_loss
@pytest.mark.parametrize("n_steps", [0, 23])
def test_training_resumes_from_a_checkpoint(make, n_steps):
    criterion, resumed, file = after(n_steps, make()), make(), io.BytesIO()
    torch.save(criterion.state_dict(), file)
    with torch.inference_mode():
        resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    unpickled = pickle.loads(pickle.dumps(criterion))
    first, *others = (step(after(18, each, -OUTPUTS)) for each in (criterion, resumed, unpickled))
    torch.testing.assert_close(others, [first, first], rtol=0, atol=0)


def test_a_checkpoint_of_another_loss_is_refused():
    with pytest.raises(ValueError, match="another metric or method"):
        LOSSES["precision"]().load_state_dict(after(1, LOSSES["f2"]()).state_dict())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ReweightedLoss("f1", method="duple"), r"concave .* method='running'"),
        (lambda: ReweightedLoss("g_mean", method="dame"), r"ratio .* method='running'"),
        (lambda: ReweightedLoss(lambda y_true, y_pred: (y_true == y_pred)[::2].mean()), "ThresholdedClassifier"),
        (lambda: ReweightedLoss(lambda tp, fp: tp - fp if tp > fp else 0), r"plain arithmetic .* find_threshold"),
        (lambda: ReweightedLoss("f1_micro"), "flatten"),
        (lambda: ReweightedLoss("f1_macro")(OUTPUTS[:, 0], LABELS[:, 0]), "only one"),
        (lambda: GlobalObjectiveLoss("mcc"), "ReweightedLoss takes"),
        (lambda: GlobalObjectiveLoss("precision"), "with a constraint"),
        (lambda: GlobalObjectiveLoss("f1", constraints="recall >= 0.8"), "find_threshold any constraints"),
        (lambda: GlobalObjectiveLoss("precision", constraints="recall <= 0.8"), "recall <= 0.8"),
        (lambda: GlobalObjectiveLoss(Metric("f1", greater_is_better=False)), "a low f1"),
    ],
)
def test_what_a_loss_cannot_take_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
