"""`python -m kgdgl`."""

import sys

from kgdgl.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
