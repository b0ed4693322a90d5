"""Report one brain network from posterior draws of its edges: majority vote against the best estimate for F1."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import expit, softmax
from sklearn.metrics import f1_score

from plugin_threshold import point_estimate

N_REGIONS, N_MODULES, N_DRAWS = 60, 4, 500
random = np.random.default_rng(0)

# The prior: regions of one module are often connected, and others seldom.
module = np.arange(N_REGIONS) * N_MODULES // N_REGIONS
row, column = np.triu_indices(N_REGIONS, k=1)
prior_logit = np.where(module[row] == module[column], -0.7, -4.0)
# How densely the whole brain is wired is unknown too, which ties all edges together.
densities = np.linspace(-1, 1, 21)
prior = expit(prior_logit + densities[:, None])

# One true network, and a scan that measures each edge with Gaussian noise.
truth = random.random(len(row)) < prior[random.integers(len(densities))]
scan = truth + random.normal(size=len(row))

# Exact posterior draws: first a density, then the edges given that density.
likelihood_ratio = np.exp(scan - 0.5)
evidence = prior * likelihood_ratio + 1 - prior
density = random.choice(len(densities), N_DRAWS, p=softmax(np.log(evidence).sum(axis=1)))
edges = random.random((N_DRAWS, len(row))) < (prior * likelihood_ratio / evidence)[density]


def adjacency(edges):
    matrix = np.zeros((*edges.shape[:-1], N_REGIONS, N_REGIONS), dtype=int)
    matrix[..., row, column] = matrix[..., column, row] = edges
    return matrix


draws = adjacency(edges)  # shape (500, 60, 60)
networks = {
    "true network": adjacency(truth),
    "majority vote": draws.mean(axis=0) > 0.5,
    "point_estimate": point_estimate(draws, "f1"),
}

figure, axes = plt.subplots(1, 3, figsize=(9, 3.5), layout="constrained")
for ax, (name, network) in zip(axes, networks.items(), strict=True):
    found = network[row, column]
    summary = f"{found.sum()} edges, F1 {f1_score(truth, found):.2f}"
    print(f"{name:15} {summary}")
    ax.imshow(network, cmap="Greys", interpolation="nearest")
    ax.set(title=f"{name}\n{summary}", xticks=[], yticks=[])
figure.savefig("brain_network.png", dpi=90, bbox_inches="tight")
