"""The JSON file of a rule. Files of every earlier format version must keep opening."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, get_args

import numpy as np

from .._files import replacing
from .._types import Kind
from ..forms import FORMS, implied_form, read_form
from ..forms._base import Form

FORMAT_VERSION = 3
_NUMBERS = ("threshold", "class_weights", "class_offsets")
_LABEL_FIELDS = ("classes", "pos_label", "n_labels", "label_names", "min_labels")
_SINCE_FORMAT_2 = ("max_labels", "costs", "segments", "shared_threshold", "direction", "difference")
_SINCE_FORMAT_3 = ("label_axis", "cells")
FIELDS = (*_NUMBERS, *_LABEL_FIELDS, *_SINCE_FORMAT_2, *_SINCE_FORMAT_3, "response_method", "metric")
_FORM_FIELDS = ("form", "form_options")
# The records, which do not affect a decision. Since format 3 they are in the object "about".
RECORDS = (
    "response_method",
    "metric",
    "metric_options",
    "constraints",
    "confidence",
    "positive_rate",
    "estimated_rate",
    "scale",
)


def as_content(form: Form, fields: dict[str, Any]) -> dict[str, Any]:
    """Return the content of a file, with the fields that apply to a form of rule."""
    given = {name: json.loads(_as_json(name, value)) for name, value in fields.items() if value is not None}
    if form.kind != "multilabel":
        del given["min_labels"]
    about = {name: given.pop(name) for name in RECORDS if name in given}
    return {"format_version": FORMAT_VERSION, "kind": form.kind, **given, "about": about}


def write_file(path: str | os.PathLike[str], content: dict[str, Any]) -> None:
    """Write one field on each line."""
    lines = [f'  "{key}": {_as_json(key, value)}' for key, value in content.items()]
    with replacing(path) as scratch:
        scratch.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def read_file(path: str | os.PathLike[str]) -> Any:
    """Return the content of a file, not yet checked."""
    try:
        return json.loads(Path(path).read_bytes(), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise _damaged(path, f"it is not valid JSON ({error})") from None


def from_content(given: Any, build: Callable[..., Any], path: str | os.PathLike[str]) -> Any:
    """Check some content, and `build` a rule from its fields. Messages say that it is from `path`."""
    content = dict(given) if isinstance(given, Mapping) else {}

    # Check what every file has.
    version = content.pop("format_version", None)
    _check_version(version, path)
    kind = content.pop("kind", None)
    if kind not in get_args(Kind):
        raise _damaged(path, f"its kind is {kind!r}, not one of {', '.join(get_args(Kind))}")
    about = content.pop("about", {}) if version >= 3 else {}
    if not isinstance(about, dict):
        raise _damaged(path, "its field 'about' is not an object")
    for name in content:
        if name not in _fields_of(version):
            raise _damaged(path, f"it has the unknown field {name!r} for format_version {version}")
    form_name = content.get("form", "auto")
    if isinstance(form_name, str) and form_name not in ("auto", *FORMS):
        raise ValueError(
            f"{path} has a rule of the form {form_name!r}, which this release lacks. Upgrade plugin_threshold."
        )

    # A later release may record more, which no reader needs.
    content |= {name: about[name] for name in RECORDS if name in about}
    try:
        rule = build(**_with_form(content, kind))
    except (ValueError, TypeError) as error:
        raise _damaged(path, str(error).rstrip(".")) from None
    if rule.kind != kind:
        raise _damaged(path, f"its kind is {kind!r}, but its fields describe a {rule.kind} rule")
    if "constraints" not in about:
        # An earlier release may have tuned it for targets that it did not record.
        rule.constraints = None
    return rule


def _check_version(version: Any, path: str | os.PathLike[str]) -> None:
    if type(version) is not int or version < 1:
        raise _damaged(path, "it has no valid format_version")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format_version {version}, which is newer than this release reads "
            f"({FORMAT_VERSION}). Upgrade plugin_threshold."
        )


def _with_form(content: dict[str, Any], kind: Kind) -> dict[str, Any]:
    """Put a form object in place of its name and its options, and check that no field is missing."""
    fields = dict(content)
    name = fields.pop("form", "auto")
    options = fields.pop("form_options", {})
    if not isinstance(options, dict) or (options and name == "auto"):
        raise ValueError("form_options must be an object, beside the name of a form")
    form = read_form(name)
    if form is not None:
        fields["form"] = form.set_params(**options)
    for required in _required_fields((form or implied_form(kind)).for_kind(kind)):
        if fields.get(required) is None:
            raise ValueError(f"the field {required!r} is missing")
    return fields


def _required_fields(form: Form) -> tuple[str, ...]:
    """List the fields without which a file would still load, but decide differently."""
    if form.kind == "multilabel":
        return "n_labels", "min_labels"
    if form.kind == "multiclass":
        if form.name == "grades":
            return "classes", "threshold"
        return ("classes",)
    if form.segmented:
        return "classes", "pos_label", "segments"
    return "classes", "pos_label"


def _as_json(key: str, value: Any) -> str:
    try:
        # `item` gives the Python number of a NumPy one.
        return json.dumps(value, ensure_ascii=False, allow_nan=False, default=np.generic.item)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The {key} {value!r} cannot be written as JSON. Use text, numbers or booleans.") from error


def _fields_of(version: int) -> list[str]:
    """List the fields that a file may have, beside its version, its kind and "about"."""
    names = [*_NUMBERS, *_LABEL_FIELDS]
    if version >= 2:
        names += [*_SINCE_FORMAT_2, *_FORM_FIELDS]
    if version < 3:
        return [*names, "response_method", "metric"]
    return [*names, *_SINCE_FORMAT_3]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = dict(pairs)
    if len(content) < len(pairs):
        raise ValueError("a field appears twice")
    return content


def _damaged(path: str | os.PathLike[str], fault: str) -> ValueError:
    return ValueError(f"{path} is damaged, or is not a rule file: {fault}. Save the rule again.")
