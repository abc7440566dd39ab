"""Real consoles, each on a pseudo-terminal behind a cable. lab/install.sh installs their programs."""

from rig.consoles.console import Console, drain, press, start, switch_on
from rig.consoles.firmware import FIRMWARE
from rig.consoles.programs import PROGRAMS
from rig.consoles.shells import SHELLS

CONSOLES = {console.name: console for console in [*SHELLS, *PROGRAMS, *FIRMWARE]}

__all__ = ["CONSOLES", "Console", "drain", "press", "start", "switch_on"]
