"""Early stopping inside each fold, for a model that wants its validation rows as an argument of fit."""

from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV, train_test_split
from xgboost import XGBClassifier

from plugin_threshold import ThresholdedClassifier, threshold_scorer


class StopsEarly(XGBClassifier):
    """Sets aside a fifth of whatever rows it is given, and stops when it no longer improves on those."""

    def fit(self, X, y):
        X, X_stop, y, y_stop = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
        return super().fit(X, y, eval_set=[(X_stop, y_stop)], verbose=False)


X, y = make_classification(1500, weights=[0.9], random_state=0)
model = StopsEarly(n_estimators=1000, early_stopping_rounds=10, n_jobs=1)
grid = GridSearchCV(model, {"max_depth": [2, 5]}, scoring=threshold_scorer("f1")).fit(X, y)
clf = ThresholdedClassifier(grid.best_estimator_, "f1").fit(X, y)
print(clf.estimator_.best_iteration, clf.threshold_)
