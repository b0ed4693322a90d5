"""Tune the threshold of a trained network, through skorch."""

import numpy as np
import torch
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split
from skorch import NeuralNetBinaryClassifier
from torch import nn

from plugin_threshold import ThresholdedClassifier

X, y = make_classification(6000, 8, weights=[0.88], class_sep=0.75, flip_y=0.05, random_state=0)
X, y = X.astype(np.float32), y.astype(np.float32)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
X_fit, X_tune, y_fit, y_tune = train_test_split(X_train, y_train, test_size=0.3, random_state=0)

torch.manual_seed(0)
module = nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 1))
net = NeuralNetBinaryClassifier(module, optimizer=torch.optim.Adam, lr=0.01, max_epochs=8, train_split=None, verbose=0)
net.fit(X_fit, y_fit)

# A frozen network is not trained again. Its threshold is tuned on rows that it has not seen.
clf = ThresholdedClassifier(FrozenEstimator(net), metric="f1").fit(X_tune, y_tune)

print(f"Test F1 at 0.5: {f1_score(y_test, net.predict(X_test)):.3f}")
print(f"Test F1 at {clf.threshold_:.2f}: {clf.score(X_test, y_test):.3f}")
