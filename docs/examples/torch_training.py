"""Train a network for F1 by changing one line of an ordinary training loop."""

import torch
from sklearn.datasets import make_classification
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from plugin_threshold.torch import ReweightedLoss

data = make_classification(6000, 8, weights=[0.88], class_sep=0.75, flip_y=0.05, random_state=0)
X, y = (torch.tensor(part, dtype=torch.float32) for part in data)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)

torch.manual_seed(0)
network = nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 1))
optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
criterion = ReweightedLoss("f1")  # was: nn.BCEWithLogitsLoss()

for _epoch in range(3):
    for features, labels in DataLoader(TensorDataset(X_train, y_train), batch_size=64, shuffle=True):
        optimizer.zero_grad()
        loss = criterion(network(features).squeeze(-1), labels)
        loss.backward()
        optimizer.step()

with torch.no_grad():
    predicted = network(X_test).squeeze(-1) >= 0
print(f"Test F1: {f1_score(y_test, predicted):.3f}")
