"""The forms that a rule can have. Each knows how it is tuned, how it decides, and how it is described."""

from .._errors import check_choice
from .._types import Kind
from ._abstain import Abstain
from ._base import Form, FormLike
from ._binary import Binary
from ._grades import Grades
from ._multiclass import ClassWeights, LeastCost
from ._multilabel import SharedThreshold, ThresholdPerLabel
from ._relative import Relative
from ._segments import Segments

__all__ = ["Abstain", "Grades", "Relative", "Segments"]

# The forms that `form=` can name, besides "auto".
FORMS: dict[str, type[Form]] = {form.name: form for form in (Grades, Abstain, Segments, Relative)}

_IMPLIED = {(f.kind, f.per_label): f for f in (Binary(), SharedThreshold(), ThresholdPerLabel(), ClassWeights())}


def implied_form(kind: Kind, per_label: bool = False, *, has_costs: bool = False) -> Form:
    """Return the form that ``form="auto"`` stands for, on a kind of labels."""
    if has_costs:
        return LeastCost()
    return _IMPLIED[kind, per_label and kind == "multilabel"]


def read_form(form: FormLike) -> Form | None:
    """Return the form that a name or an object stands for, or None for "auto"."""
    if not isinstance(form, Form):
        check_choice("form", form, ("auto", *FORMS))
        return None if form == "auto" else FORMS[form]()
    if FORMS.get(form.name) is not type(form):
        raise ValueError(f"{type(form).__name__} needs a name of its own, under which FORMS lists it.")
    form.check()
    return form
