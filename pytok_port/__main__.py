"""`python -m pytok_port`: serve the protocol on standard input and output."""

import sys

from pytok_port.port.framing import claim_stdout
from pytok_port.port.server import serve

sys.exit(serve(0, claim_stdout(), sys.argv[1:]))
