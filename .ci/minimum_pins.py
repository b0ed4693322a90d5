"""Print a pin at the declared minimum for each requirement of the package, and of the extras named as arguments."""

import re
import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
extras = (requirement for extra in sys.argv[1:] for requirement in project["optional-dependencies"][extra])
for requirement in (*project["dependencies"], *extras):
    if not re.fullmatch(r"[\w.,\[\]-]+>=[\d.]+", requirement):
        sys.exit(f"Cannot tell the minimum of {requirement!r}. Write it as name>=version in pyproject.toml.")
    print(requirement.replace(">=", "=="))
