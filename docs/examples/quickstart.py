"""Tell handwritten eights, one image in ten, from the other digits, and tune the threshold for F1."""

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score, precision_score, recall_score
from sklearn.model_selection import train_test_split

from plugin_threshold import ThresholdedClassifier

X, digit = load_digits(return_X_y=True)
y = digit == 8
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, stratify=y, random_state=0)

clf = ThresholdedClassifier(RandomForestClassifier(random_state=0), metric="f1").fit(X_train, y_train)

print(f"On {len(y_test)} test images, of which {y_test.sum()} are eights:\n")
print("        threshold  precision  recall     F1")
untuned = clf.predict_proba(X_test)[:, 1] >= 0.5
for name, threshold, predicted in [("untuned", 0.5, untuned), ("tuned", clf.threshold_, clf.predict(X_test))]:
    precision, recall, f1 = (f(y_test, predicted) for f in (precision_score, recall_score, f1_score))
    print(f"{name:8} {threshold:8.3f} {precision:10.3f} {recall:7.3f} {f1:6.3f}")
