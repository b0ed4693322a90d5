"""``python -m plugin_threshold`` runs the command ``plugin-threshold``."""

import sys

from ._cli.main import main

if __name__ == "__main__":
    sys.exit(main())
