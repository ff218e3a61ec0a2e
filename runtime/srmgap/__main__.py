"""`python -m srmgap`, which is how torchrun starts it."""

import sys

from srmgap.commands.main import main

sys.exit(main())
