"""Tensors of masks and tokens, against torchmetrics."""

import numpy as np
import pytest

from plugin_threshold import OnlineThreshold, find_threshold

torch = pytest.importorskip("torch")
functional = pytest.importorskip("torchmetrics.functional.classification")


def masks(seed, shape):
    """Labels with some 255, and probabilities in steps of 1/32, which every float type holds."""
    generator = torch.Generator().manual_seed(seed)
    p = torch.randint(1, 32, shape, generator=generator) / 32
    y = torch.bernoulli(p**2, generator=generator).long()
    return y.masked_fill(torch.rand(shape, generator=generator) < 0.1, 255), p


def just_under(threshold):
    # torchmetrics flags a score above its threshold, and not one at it.
    return float(threshold) - 1e-4


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("metric", "function", "options"),
    [
        ("dice", "binary_f1_score", {}),
        ("iou", "binary_jaccard_index", {}),
        ("mcc", "binary_matthews_corrcoef", {}),
        ("dice_samples", "binary_f1_score", {"multidim_average": "samplewise", "zero_division": 1}),
    ],
)
def test_masks(seed, dtype, metric, function, options):
    y, p = masks(seed, (6, 7, 5))

    def theirs(threshold):
        return float(getattr(functional, function)(p, y, just_under(threshold), ignore_index=255, **options).mean())

    result = find_threshold(y, p.to(dtype).requires_grad_(), metric, ignore_label=255)
    assert result.value == pytest.approx(theirs(result.threshold), rel=1e-5)
    assert result.value == pytest.approx(max(map(theirs, np.arange(1, 33) / 32)), rel=1e-5)
    np.testing.assert_array_equal(result.predict(p.to(dtype)), p.to(dtype) >= result.threshold)

    online = OnlineThreshold(metric, ignore_label=255)
    for labels, scores in zip(y.split(4), p.to(dtype).split(4), strict=True):
        online.update(labels, scores)
    assert online.threshold == result.threshold


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("average", ["micro", "macro", "weighted"])
def test_channels(seed, average):
    y, p = masks(seed, (6, 3, 4, 5))
    result = find_threshold(y, p, "dice", average=average, label_axis=1, ignore_label=255)
    predicted = torch.as_tensor(result.predict(p))
    theirs = functional.multilabel_f1_score(predicted, y, 3, average=average, ignore_index=255)
    assert result.value == pytest.approx(float(theirs), rel=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_batches_of_tokens(seed):
    generator = torch.Generator().manual_seed(seed)
    tags = [torch.randint(4, shape, generator=generator) for shape in [(8, 11), (5, 4), (8, 7)]]
    logits = [torch.randn(*each.shape, 4, generator=generator) + torch.eye(4)[each] for each in tags]
    for each in tags:
        each[::2, -2:] = -100
    result = find_threshold(tags, logits, "f1_macro", ignore_label=-100, batches=True)
    predicted = torch.cat([torch.as_tensor(result.predict(each)).ravel() for each in logits])
    theirs = functional.multiclass_f1_score(predicted, torch.cat([each.ravel() for each in tags]), 4, ignore_index=-100)
    assert result.value == pytest.approx(float(theirs), rel=1e-5)
