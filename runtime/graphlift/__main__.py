"""`python -m graphlift`"""

import sys

from graphlift.cli import main

sys.exit(main())
