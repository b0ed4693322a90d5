"""The multilabel table of Koyejo et al. (2015): binary relevance, one shared threshold, and one threshold per label."""

import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, jaccard_score, log_loss
from sklearn.model_selection import train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import load, parser, write_table
from plugin_threshold import find_threshold

SETS = ("scene", "birds", "emotions", "cal500")
METHODS = ("binary relevance", "shared threshold", "threshold per label")
SEEDS = 10
PENALTIES = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
JUDGES = {"F1": f1_score, "Jaccard": jaccard_score}
# For each of SETS, the value of each of METHODS.
PUBLISHED = {
    ("micro", "F1"): ".6559 .6847 .6631  .4040 .4088 .2871  .5815 .6554 .6419  .3647 .4891 .4160",
    ("micro", "Jaccard"): ".4878 .5151 .5010  .2495 .2648 .1942  .3982 .4908 .4790  .2229 .3225 .2608",
    ("instance", "F1"): ".5695 .6422 .6303  .1209 .1390 .1390  .4787 .6241 .6156  .3632 .4855 .4135",
    ("instance", "Jaccard"): ".5466 .5976 .5902  .1058 .1239 .1195  .4078 .5340 .5173  .2268 .3252 .2623",
    ("macro", "F1"): ".6601 .6941 .6737  .3366 .3448 .2971  .5440 .6450 .6440  .1293 .2687 .3226",
    ("macro", "Jaccard"): ".5046 .5373 .5260  .2178 .2341 .2051  .3982 .4912 .4900  .0880 .1834 .2146",
}


def make_model(C):
    return make_pipeline(StandardScaler(), OneVsRestClassifier(LogisticRegression(C=C, max_iter=300)))


def one_seed(X, Y, is_train, seed):
    """The chosen C, and the test value of each method for each average and metric."""
    if is_train is None:
        train, test = train_test_split(np.arange(len(Y)), train_size=400, random_state=seed)
    else:
        train, test = np.flatnonzero(is_train), np.flatnonzero(~is_train)
    X_train, Y_train = X[train], Y[train]
    fit, held = train_test_split(np.arange(len(train)), test_size=0.3, random_state=seed)
    by_penalty = {C: make_model(C).fit(X_train[fit], Y_train[fit]).predict_proba(X_train[held]) for C in PENALTIES}
    C = min(PENALTIES, key=lambda C: log_loss(Y_train[held].ravel(), by_penalty[C].ravel()))

    scores, values = make_model(C).fit(X_train, Y_train).predict_proba(X[test]), []
    for average, metric in PUBLISHED:
        decisions = [scores >= 0.5] + [
            find_threshold(
                Y_train[held], by_penalty[C], metric.lower(), average=average, per_label=each, search="exhaustive"
            ).predict(scores)
            for each in (False, True)
        ]
        options = {"average": average.replace("instance", "samples"), "zero_division": 0}
        values.append([JUDGES[metric](Y[test], decided, **options) for decided in decisions])
    return C, values


def main():
    arguments = parser(__doc__).parse_args()
    warnings.filterwarnings("ignore", "Label .* is present in all training examples")
    rows = []
    for index, name in enumerate(SETS):
        data = load(arguments.data, name)
        chosen, values = zip(*(one_seed(*data, seed) for seed in range(SEEDS)), strict=True)
        print(f"{name}: C = {chosen}", flush=True)
        for (average, metric), ours in zip(PUBLISHED, np.mean(values, axis=0), strict=True):
            theirs = np.array(PUBLISHED[average, metric].split(), dtype=float).reshape(len(SETS), -1)[index]
            pairs = list(map("{:.3f} ({:.3f})".format, ours, theirs))
            print(name, average, metric, *pairs, flush=True)
            if metric == "F1":
                rows.append([name, average, *pairs])
    write_table(arguments.out, "multilabel_published", ["set", "F1", *METHODS], rows)


if __name__ == "__main__":
    main()
