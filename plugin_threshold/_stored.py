"""What a pickle holds: the public name of a class, and plain data with a version.

A pickle names a class by its module, so each public class sets `__module__` to its public one. The private objects
inside it are written as dicts. So a class can move or be renamed, and no pickle notices.
"""

import copy
import importlib
from collections.abc import Callable
from typing import Any, Self

# Raise it when a release changes what any state means, and add the step from the last one to `_old_pickles.py`.
STATE_VERSION = 1
# The private classes that a state may hold, by the name that it gives them. A name stays when its class moves.
PARTS = {
    "adversarial_loss": "_game.loss.AdversarialLoss",
    "asked": "_sampler._Asked",
    "axis": "_pictures.axis.Axis",
    "batch": "_online.summary._Batch",
    "calibration": "_calibration.probabilities.Calibration",
    "call": "torch._weighted._Call",
    "constraint": "metrics._constraints.Constraint",
    "estimate": "_evidence.findings.Estimate",
    "forgetting": "_online.forgetting.Forgetting",
    "labelled": "_pictures.labelled.Labelled",
    "learner": "linear._sgd._Learner",
    "matrix_metric": "metrics._matrix.MatrixMetric",
    "ocmo": "_online.ocmo.OCMOState",
    "page": "_report.page.Page",
    "payoff": "_game.payoff.Payoff",
    "pictures": "_report.page.Pictures",
    "plot_data": "_pictures.data.PlotData",
    "running": "linear._methods.Running",
    "spade": "linear._methods.Spade",
    "spread": "_pictures.scores.Spread",
    "stamp": "linear._methods.Stamp",
    "standing": "_evidence.findings.Standing",
    "stream": "_online.stream.Stream",
    "subgroup_picture": "_pictures.subgroups.SubgroupPicture",
    "summaries": "_online.summary.SummaryState",
    "summary": "_online.summary.Summary",
    "task": "_inputs.labels.Task",
}
_NAME_OF_PART = {f"{__package__}.{path}": name for name, path in PARTS.items()}
_VERSION_KEY = "__state_version__"
_PART_KEY = "__part__"

State = dict[str, Any]
# The step that brings the state of an object from each earlier version to the next. `_old_pickles.py` fills it in.
UPGRADES: dict[int, Callable[[type, State], State]] = {}


class Stored:
    """A public object that can be pickled. A copy keeps all that the object has, and a pickle only its state."""

    def _state_to_pickle(self) -> State:
        """Return the attributes to pickle."""
        return self._attributes()

    def _attributes(self) -> State:
        # PyTorch leaves out what it has compiled, and `object` gives None for no attributes.
        attributes: Any = super().__getstate__()
        return dict(attributes or {})

    def __getstate__(self) -> State:
        return {_VERSION_KEY: STATE_VERSION, **to_plain(self._state_to_pickle())}

    def __setstate__(self, stored: State) -> None:
        state = dict(stored)
        version = state.pop(_VERSION_KEY, 0)
        _check_version(version, type(self))
        state = from_plain(state)
        for earlier in range(version, STATE_VERSION):
            state = UPGRADES[earlier](type(self), state)
        set_attributes = getattr(super(), "__setstate__", vars(self).update)
        set_attributes(state)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(self._attributes())
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = object.__new__(type(self))
        memo[id(self)] = twin
        vars(twin).update(copy.deepcopy(self._attributes(), memo))
        return twin


def to_plain(value: Any) -> Any:
    """Return a value with a dict in place of each private object. Any other object, such as a model, stays as it is."""
    kind = type(value)
    if kind is dict:
        return {key: to_plain(item) for key, item in value.items()}
    if kind in (list, tuple):
        return kind(map(to_plain, value))
    name = _NAME_OF_PART.get(f"{kind.__module__}.{kind.__qualname__}")
    if name is None:
        return value
    fields = value._asdict() if isinstance(value, tuple) else value.__getstate__()  # type: ignore[attr-defined]
    return {_PART_KEY: name, **to_plain(fields)}


def from_plain(value: Any) -> Any:
    """Return the value that `to_plain` was given."""
    kind = type(value)
    if kind in (list, tuple):
        return kind(map(from_plain, value))
    if kind is not dict:
        return value
    fields = {key: from_plain(item) for key, item in value.items()}
    if _PART_KEY not in fields:
        return fields
    return _build_part(fields.pop(_PART_KEY), fields)


def find(path: str) -> Any:
    """Return the object at a dotted path inside the package."""
    module, _, name = f"{__package__}.{path}".rpartition(".")
    return getattr(importlib.import_module(module), name)


def _build_part(name: Any, fields: State) -> Any:
    """Make the private object that a dict in a pickle stands for."""
    if name not in PARTS:
        raise ValueError(f"This pickle is damaged: it has the unknown part {name!r}. Save it again.")
    kind = find(PARTS[name])
    if issubclass(kind, tuple):
        return kind(**fields)
    part = object.__new__(kind)
    vars(part).update(fields)
    return part


def _check_version(version: Any, kind: type) -> None:
    if type(version) is not int or version < 0:
        raise ValueError(f"This pickle is damaged: its {kind.__name__} has the version {version!r}. Save it again.")
    if version > STATE_VERSION:
        raise ValueError(
            f"This {kind.__name__} was pickled with the state version {version}, which is newer than this release "
            f"reads ({STATE_VERSION}). Upgrade plugin_threshold."
        )
