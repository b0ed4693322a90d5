"""The public display, in the manner of scikit-learn's."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from .._errors import check_choice, check_share, import_optional
from .._estimators.base import Wrapper
from .._estimators.thresholded import ThresholdedClassifier
from .._evidence.tuned import TunedRuleOnSample, tune_and_place
from .._inputs.models import transformed, unwrap
from .._inputs.options import Options
from .._inputs.sample import Inputs, Layout
from .._pictures.curve import curve_of
from .._pictures.data import PlotData, plot_data
from .._pictures.drawing import DRAWINGS, height_for
from .._pictures.style import add_legend, new_axes
from .._stored import State, Stored
from ..forms._base import FormLike
from ..metrics._constraints import ConstraintsLike
from ..metrics._metric import MetricLike
from ..search._base import SearchLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ThresholdDisplay(Stored, PlotData):
    """Pictures of a tuned threshold, beside the default one.

    Make one with :meth:`from_estimator` or :meth:`from_predictions`. It keeps its numbers, so :meth:`plot` can
    draw any other view at no further cost. Every parameter is an attribute too. A pickle has no figure, and a curve
    whose steps each stand for several rows.

    Parameters
    ----------
    metric : str
        The name of the metric.
    threshold : float, ndarray of shape (n_labels,) or None
        The chosen threshold. None for several classes.
    value : float
        The metric that the chosen rule reaches on the rows that are drawn.
    baseline_threshold : float, ndarray of shape (n_labels,) or None
        The default threshold, if there is one.
    baseline : float or None
        The metric of the default rule.
    curve : dict of str to ndarray, or None
        For up to about 1,000 thresholds: ``"threshold"``, ascending; the metric's ``"value"``; the band's
        ``"low"`` and ``"high"``, if there is a band; ``"precision"``, ``"recall"``, ``"tp"``, ``"fp"``,
        ``"fn"`` and ``"tn"``; and whether the constraints are met, ``"allowed"``. None for several classes.
    labels : dict of str to ndarray, or None
        For each label or class: its name, ``"label"``; its ``"positives"``; its ``"threshold"`` or
        ``"class_weight"``; its own ``"value"``; and that of any default rule, ``"baseline"``. None for two classes.
    level : float or None
        The coverage of the band, or None if there is no band.

    Attributes
    ----------
    line_ : matplotlib.lines.Line2D
        The curve, or the labels' tuned values.
    ax_ : matplotlib.axes.Axes
        The axes that were last drawn on.
    figure_ : matplotlib.figure.Figure
        Their figure.

    Examples
    --------
    >>> display = ThresholdDisplay.from_predictions([0, 0, 1, 0, 1], [0.125, 0.25, 0.375, 0.5, 0.75], "f1")
    >>> display.threshold, display.value, display.baseline
    (0.3125, 0.8, 0.5)
    >>> display.plot(kind="precision_recall").ax_.get_xlabel()
    'Recall'
    """

    __module__ = "plugin_threshold.plot"

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        y: Any = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        level: float | None = 0.95,
        random_state: Any = 0,
        kind: str = "auto",
        name: str | None = None,
        ax: "Axes | None" = None,
        **options: Any,
    ) -> Self:
        """Draw the rule of a fitted classifier, and return the display. No model is fitted.

        Parameters
        ----------
        estimator : fitted classifier
            A :class:`~plugin_threshold.ThresholdedClassifier`, which may end a pipeline or be the best
            of a grid search, is drawn with its own rule. For any other, a threshold is tuned on `X` and `y`.
        X, y : array-like, optional
            Rows that the model was not fitted on, and their labels. Without them a
            ``ThresholdedClassifier`` is drawn on the held-out scores that tuned it.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row.
        groups, level, random_state
            As for :meth:`from_predictions`.
        kind, name, ax
            As for :meth:`plot`.
        **options : dict
            For a classifier with no tuned threshold: `metric`, `constraints`, `response_method` and the other
            options of ``ThresholdedClassifier``. Here `search` defaults to ``"exhaustive"``.
        """
        _check_options(kind, level)
        tuned = _tuned_rule_of(estimator, X, y, sample_weight, groups, options)
        return cls._from_tuned_rule(tuned, level, random_state).plot(ax, kind=kind, name=name)

    @classmethod
    def from_predictions(
        cls,
        y_true: Any,
        y_score: Any,
        metric: MetricLike = "f1",
        *,
        average: str = "auto",
        per_label: bool | str = "auto",
        form: FormLike = "auto",
        search: SearchLike | None = None,
        constraints: ConstraintsLike = None,
        confidence: float | None = None,
        direction: str | None = None,
        min_labels: int = 0,
        max_labels: int | None = None,
        on_infeasible: str = "raise",
        ignore_label: Any = None,
        label_axis: int | None = None,
        batches: bool = False,
        positive_rate: float | None = None,
        sample_weight: Any = None,
        pos_label: Any = None,
        groups: Any = None,
        segments: Any = None,
        population: Any = None,
        baseline_threshold: Any = "auto",
        level: float | None = 0.95,
        random_state: Any = 0,
        kind: str = "auto",
        name: str | None = None,
        ax: "Axes | None" = None,
    ) -> Self:
        """Find a threshold on scores, draw it, and return the display.

        Parameters
        ----------
        y_true, y_score, metric, average, per_label, form, search
            As for :func:`~plugin_threshold.find_threshold`, whose very rule is drawn.
        constraints, confidence, direction, min_labels, max_labels, on_infeasible, ignore_label
            Likewise.
        label_axis, batches, positive_rate, sample_weight, pos_label, segments, population
            Likewise.
        groups : array-like of shape (n_rows,), optional
            Which rows belong together. The band then resamples whole groups.
        baseline_threshold : float, array-like of shape (n_labels,), "auto" or None, default="auto"
            The default threshold. ``"auto"`` is 1/2 for scores in [0, 1], and none for others.
        level : float or None, default=0.95
            The coverage of the band, at each threshold taken alone. None leaves the band out, as does a
            function of labels, which would have to be called thousands of times.
        random_state : int, RandomState or None, default=0
            Seeds the band.
        kind, name, ax
            As for :meth:`plot`.
        """
        _check_options(kind, level)
        inputs = Inputs(y_true, y_score, sample_weight, groups, segments, layout=Layout(label_axis, batches))
        options = Options(
            metric=metric,
            average=average,
            per_label=per_label,
            form=form,
            search=search,
            constraints=constraints,
            confidence=confidence,
            direction=direction,
            min_labels=min_labels,
            max_labels=max_labels,
            on_infeasible=on_infeasible,
            ignore_label=ignore_label,
            pos_label=pos_label,
            positive_rate=positive_rate,
        )
        tuned = tune_and_place(inputs, options, population, baseline_threshold)
        return cls._from_tuned_rule(tuned, level, random_state).plot(ax, kind=kind, name=name)

    def plot(self, ax: "Axes | None" = None, *, kind: str = "auto", name: str | None = None, **kwargs: Any) -> Self:
        """Draw one view of the numbers, and return the display.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.
        kind : str, default="auto"
            ``"metric"`` is the metric against the threshold, ``"precision_recall"`` the trade-off between
            the two, and ``"roc"`` the true against the false positive rate. ``"decision_curve"`` is the net benefit
            against the threshold probability: that of the rule and, if the scores are probabilities, of the model.
            ``"labels"`` is each label, class or segment before and after tuning. ``"scores"`` is the view of
            grades and of undecided rows: each class's scores, cut by the thresholds. ``"auto"`` is that for those
            forms, ``"metric"`` for a single threshold, and else ``"labels"``. With a `population` it is
            ``"population"``: the labelled rows, and the curve through them, among all the scores.
        name : str, optional
            The name of the curve in the legend, to tell several models on one `ax` apart.
        **kwargs : dict
            Properties of `line_`, such as ``color``.
        """
        kind = self._settle_kind(kind)
        pyplot = import_optional("matplotlib.pyplot", "plot")
        style = import_optional("matplotlib.cbook", "plot").normalize_kwargs(kwargs, pyplot.Line2D)
        if ax is None:
            ax = new_axes(height_for(self) + 0.4 if kind in ("labels", "scores") else 4.2)
        if name is not None:
            # A legend leaves out the labels that start with an underscore.
            style["label"] = f" {name}" if name.startswith("_") else name
        self.line_ = DRAWINGS[kind](self, ax, style)
        add_legend(ax, above=kind in ("labels", "scores"), n_columns=2 if kind == "labels" else None)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self

    def _state_to_pickle(self) -> State:
        """Leave out the figure, which holds every step of the curve."""
        return vars(self._without_rows())

    @classmethod
    def _from_tuned_rule(cls, tuned: TunedRuleOnSample, level: float | None, random_state: Any) -> Self:
        return cls(**vars(plot_data(tuned, curve_of(tuned), level, random_state)))

    def _settle_kind(self, kind: str) -> str:
        """Choose the view for "auto", and refuse one that this rule lacks."""
        check_choice("kind", kind, ("auto", *DRAWINGS))
        if kind == "auto":
            kind = self._usual_kind()
        if kind == "population":
            if self._labelled is None:
                raise ValueError("kind='population' shows few labels among many scores. Pass population for it.")
        elif (kind == "scores") != (self._spread is not None):
            raise ValueError("kind='scores' is the one view of grades and of undecided rows, and of no other rule.")
        elif kind != "scores":
            self._check_curve_or_labels(kind)
        return kind

    def _usual_kind(self) -> str:
        """Choose the view that shows this rule best."""
        if self._labelled is not None:
            return "population"
        if self._spread is not None:
            return "scores"
        if self.curve is not None and self._has_one_threshold:
            return "metric"
        return "labels"

    def _check_curve_or_labels(self, kind: str) -> None:
        """Refuse a view whose curve or labels this display lacks."""
        if self.curve is None and self.labels is None:
            if self._labelled is not None:
                raise ValueError("Some scores have no labels, so only kind='population' can be drawn.")
            raise ValueError("This form of rule has no picture. Print its assessment instead.")
        if kind == "labels" and self.labels is None:
            raise ValueError("kind='labels' is for several labels or classes. For two classes, use kind='metric'.")
        if kind != "labels" and self.curve is None:
            raise ValueError(
                f"kind={kind!r} sweeps a threshold, and none decides these rows. "
                "Use kind='labels', or draw one class against the rest."
            )
        if kind in ("roc", "decision_curve"):
            self._check_counts(kind)

    def _check_counts(self, kind: str) -> None:
        """Refuse a view that is worked out from the counts, where those cannot give it."""
        if kind == "decision_curve" and self._average != "binary":
            raise ValueError(
                "kind='decision_curve' weighs the harm and the benefit of one decision, and each label is another. "
                "Pass the two columns of one label to from_predictions."
            )
        counts = self._rule_counts
        if counts is None:
            raise ValueError(
                f"kind={kind!r} needs the rule's counts, which an earlier release did not keep. Make the display again."
            )
        if counts.ap == 0 or counts.an == 0:
            missing = "positive" if counts.ap == 0 else "negative"
            raise ValueError(f"kind={kind!r} needs both classes, and no row is {missing}. Draw rows that have both.")


def _check_options(kind: str, level: float | None) -> None:
    check_choice("kind", kind, ("auto", *DRAWINGS))
    if level is not None:
        check_share("level", level)


def _tuned_rule_of(
    estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any, options: dict[str, Any]
) -> TunedRuleOnSample:
    """Return the rule of a thresholded classifier, or one that is tuned here for any other fitted model."""
    check_is_fitted(estimator)
    steps, last, *_ = unwrap(estimator)
    if isinstance(last, ThresholdedClassifier):
        if options:
            raise ValueError(
                f"A ThresholdedClassifier is drawn as it was fitted, so {', '.join(options)} cannot be set here. "
                "Leave that out, or pass its estimator_ to tune another threshold on these rows."
            )
        return last._tuned(None if X is None else transformed(steps, X), y, sample_weight, groups)
    if isinstance(last, Wrapper):
        raise TypeError(
            f"{type(last).__name__} decides in a way of its own, which this display cannot draw. "
            "Pass its estimator_ to tune and draw a threshold on that model's scores."
        )
    if X is None or y is None:
        raise ValueError(
            f"{type(last).__name__} has no tuned threshold. Pass X and y that it was not fitted on, to tune one."
        )
    tuned = ThresholdedClassifier(FrozenEstimator(estimator), search=options.pop("search", None), **options)
    # Fitting keeps only an excerpt of many rows, so they are scored again.
    return replace(tuned.fit(X, y, sample_weight, groups)._tuned(X, y, sample_weight, groups), tuned_on_sample=True)
