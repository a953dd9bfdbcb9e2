"""How the programs of this package end."""

import signal
import sys
from collections.abc import Callable

from testbed import TestbedError


def exit_status_of(passes: Callable[[], bool]) -> int:
    """Runs `passes`. A signal to stop unwinds it as Ctrl-C does, so that its servers and their folders go."""
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, signal.default_int_handler)
    try:
        return 0 if passes() else 1
    except (TestbedError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
