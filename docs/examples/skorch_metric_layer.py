"""Train a network for F1 through skorch, and then tune its threshold."""

import numpy as np
import torch
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split
from skorch import NeuralNetBinaryClassifier
from torch import nn

from plugin_threshold import ThresholdedClassifier
from plugin_threshold.torch import MetricLayer


class MetricNet(NeuralNetBinaryClassifier):
    def decision_function(self, X):
        return self.forward(X).numpy()

    def predict(self, X):
        return (self.decision_function(X) >= 0).astype(int)


X, y = make_classification(6000, 8, weights=[0.88], class_sep=0.75, flip_y=0.05, random_state=0)
X = X.astype(np.float32)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
X_fit, X_tune, y_fit, y_tune = train_test_split(X_train, y_train, test_size=0.3, random_state=0)

torch.manual_seed(0)
net = MetricNet(
    nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 1)),
    criterion=MetricLayer,
    criterion__metric="f1",
    optimizer=torch.optim.Adam,
    lr=0.01,
    max_epochs=3,
    batch_size=64,
    iterator_train__shuffle=True,
    train_split=None,
    verbose=0,
)
net.fit(X_fit, y_fit)
print(f"Test F1 at 0: {f1_score(y_test, net.predict(X_test)):.3f}")

clf = ThresholdedClassifier(FrozenEstimator(net), metric="f1", response_method="decision_function").fit(X_tune, y_tune)
print(f"Test F1 at {clf.threshold_:.2f}: {clf.score(X_test, y_test):.3f}")

# Both put a threshold on the module's own output.
with torch.no_grad():
    outputs = net.module_(torch.from_numpy(X_test)).squeeze(-1).double().numpy()
assert np.array_equal(net.predict(X_test), outputs >= 0)
assert np.array_equal(clf.predict(X_test), outputs >= clf.threshold_)
