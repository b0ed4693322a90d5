"""The losses in float32 on each device that is present, against float64 on the CPU."""

import io

import pytest

torch = pytest.importorskip("torch")

from plugin_threshold.torch import MetricLayer  # noqa: E402
from tests.torch_losses.test_weighted_losses import LABELS, LOSSES, OUTPUTS, after, step  # noqa: E402

ALL = LOSSES | {"layer": lambda: MetricLayer("f1")}
pytestmark = [
    pytest.mark.parametrize("make", ALL.values(), ids=ALL),
    pytest.mark.parametrize("device", ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]),
]


def assert_same_step(criterion, reference, device):
    results = step(criterion, OUTPUTS.float().to(device), LABELS.to(device))
    for got, expected in zip(results, step(reference, OUTPUTS.float().double()), strict=True):
        assert got.device.type == device
        torch.testing.assert_close(got.cpu().double(), expected, rtol=1e-3, atol=1e-6)


def test_training_takes_the_same_steps(make, device):
    criterion, reference = make(), make()
    for _ in range(25):
        assert_same_step(criterion, reference, device)


def test_training_goes_on_after_a_move(make, device):
    assert_same_step(after(7, make()), after(7, make()), device)


def test_a_checkpoint_opens_on_the_cpu(make, device):
    file, criterion = io.BytesIO(), make()
    torch.save(after(7, make(), OUTPUTS.float().to(device), LABELS.to(device)).state_dict(), file)
    file.seek(0)
    criterion.load_state_dict(torch.load(file))
    assert_same_step(criterion, after(7, make()), "cpu")


def test_autocast_gives_float32_on_the_device_with_labels_on_the_cpu(make, device):
    outputs = OUTPUTS.to(device, torch.bfloat16)
    with torch.autocast(device, torch.bfloat16):
        loss, gradient = step(make(), outputs)
    assert (loss.dtype, gradient.dtype, loss.device.type) == (torch.float32, torch.bfloat16, device)
    assert loss.item() == pytest.approx(step(make(), outputs.cpu().double())[0].item(), rel=0.01)
