"""`python -m separatrix_service` is the `separatrix` command."""

import sys

from separatrix_service.cli import main

if __name__ == "__main__":
    sys.exit(main())
