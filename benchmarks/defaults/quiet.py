"""Whether correct use is refused or warned of, and how often noise is taken for reversed scores."""

import warnings
from collections import Counter
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from benchmarks.common import BINARY_SETS, MULTILABEL_SETS, load, parser, write_table
from plugin_threshold import ThresholdedClassifier, assess_rule, assess_threshold, find_threshold, threshold_curve
from plugin_threshold._errors import noting_warnings
from plugin_threshold._estimators.responses import model_scores

MULTICLASS_SETS = ("pageblocks_multiclass", "whitewine_multiclass", "mnist_5k", "fashion_mnist_7k")
MOST_ROWS = 4000


def models_for(X):
    scale = StandardScaler(with_mean=not sparse.issparse(X))
    return {
        "logistic": make_pipeline(scale, LogisticRegression()),
        "linear SVM": make_pipeline(scale, LinearSVC(max_iter=100)),
        "forest": RandomForestClassifier(20, random_state=0),
        "k-NN": make_pipeline(scale, KNeighborsClassifier()),
        "naive Bayes": BernoulliNB() if sparse.issparse(X) else GaussianNB(),
    }


def calls_on_scores(rule, y, scores):
    """The usual calls on a model's test scores, and honest batches for its rule and for one that half of them tune."""
    half, is_positive = len(y) // 2, y.reshape(len(y), -1).any(axis=1)
    yield from (partial(function, y, scores) for function in (find_threshold, assess_threshold))
    yield partial(find_threshold, y, scores, "f1_macro")
    yield partial(assess_rule, rule, y, scores)
    if rule.kind != "multiclass":
        yield partial(threshold_curve, y, scores)
        with warnings.catch_warnings(action="ignore"):
            rule = find_threshold(y[:half], scores[:half], direction="higher").rule
    for batch in (scores[half:], scores[:1], scores[:20], scores[is_positive], scores[~is_positive]):
        if len(batch):
            yield partial(rule.predict, batch)


def outcome(call):
    """The start of a call's error or first warning, or else "quiet"."""
    with noting_warnings() as noted, warnings.catch_warnings(action="ignore"):
        try:
            call()
        except ValueError as error:
            return f"refused: {str(error)[:60]}"
    return f"warned: {noted[0][:60]}" if noted else "quiet"


def correct_use(folder):
    outcomes = {}
    for name in (*BINARY_SETS, *MULTILABEL_SETS, *MULTICLASS_SETS):
        X, y, _ = load(folder, name)
        train, test = np.array_split(np.random.default_rng(0).permutation(len(y))[:MOST_ROWS], 2)
        for model_name, model in models_for(X).items():
            clf = ThresholdedClassifier(model)
            seen = [outcome(partial(clf.fit, X[train], y[train]))]
            scores = model_scores(clf.estimator_, X[test], clf.rule_.response_method, clf.rule_._task)
            seen += map(outcome, calls_on_scores(clf.rule_, y[test], scores))
            print(name, model_name, dict(Counter(seen)), flush=True)
            outcomes.setdefault(model_name, Counter()).update(each.partition(":")[0] for each in seen)
    return [[model, own.total(), own["refused"], own["warned"]] for model, own in outcomes.items()]


def noise(n_draws):
    random = np.random.default_rng(0)
    shapes = {
        "two classes, 30 rows": lambda: (np.arange(30) < 15, random.random(30)),
        "two classes, 2,000 rows, 1% positive": lambda: (np.arange(2000) < 20, random.random(2000)),
        "two classes, 500 rows, five distinct scores": lambda: (np.arange(500) < 100, random.binomial(4, 0.1, 500)),
        "20 rare labels, 200 rows": lambda: (random.random((200, 20)) < 0.03, random.random((200, 20))),
        "3 classes, 90 rows": lambda: (np.arange(90) % 3, random.dirichlet(np.ones(3), 90)),
    }
    for name, draw in shapes.items():
        outcomes = Counter(outcome(partial(find_threshold, *draw())).partition(":")[0] for _ in range(n_draws))
        yield [name, f"{n_draws:,}", outcomes["refused"], outcomes["warned"]]


def main() -> None:
    args = parser(__doc__).parse_args()
    write_table(args.out, "defaults-quiet", ["model", "calls", "refused", "warned"], correct_use(args.data))
    write_table(args.out, "defaults-noise", ["scores that are pure noise", "draws", "refused", "warned"], noise(5000))


if __name__ == "__main__":
    main()
