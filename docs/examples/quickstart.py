from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split

from plugin_threshold import ThresholdedClassifier

X, digit = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, digit == 8, test_size=0.3, stratify=digit, random_state=0)

clf = ThresholdedClassifier(RandomForestClassifier(random_state=0), metric="f1").fit(X_train, y_train)

untuned = clf.predict_proba(X_test)[:, 1] >= 0.5
print(f"Test F1 at the threshold 0.5:   {f1_score(y_test, untuned):.2f}")
print(f"Test F1 at the threshold {clf.threshold_:.3f}: {f1_score(y_test, clf.predict(X_test)):.2f}")
print(clf.assess())
