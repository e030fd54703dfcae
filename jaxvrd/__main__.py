import sys

from jaxvrd.cli import main

sys.exit(main())
