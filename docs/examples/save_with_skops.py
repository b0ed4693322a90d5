import skops.io
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

from plugin_threshold import ThresholdedClassifier

X, y = make_classification(1000, weights=[0.9], random_state=0)
clf = ThresholdedClassifier(LogisticRegression(), "f1").fit(X, y)
skops.io.dump(clf, "model.skops")

ours = ["ThresholdedClassifier", "ThresholdResult", "DecisionRule", "Confusion"]
loaded = skops.io.load("model.skops", trusted=[f"plugin_threshold.{name}" for name in ours])
assert (loaded.predict(X) == clf.predict(X)).all()
print(loaded.assess())
