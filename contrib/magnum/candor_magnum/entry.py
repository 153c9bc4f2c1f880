"""The add-on's one entry point. Magnum loads it before it makes a driver, and loading it installs the add-on.

Magnum stores a driver's name in templates, and can neither poll nor delete their clusters once that name is gone.
So the add-on is no driver of its own: it goes in front of the installed ones, under their names.
"""

from magnum.conf import CONF

from candor_magnum import admission, drivers

# Magnum 23's default driver is the first in the alphabet.
NAME = "zz_candor"


class NoDriver:
    provides = ()


drivers.extend_installed()
admission.install()
# Otherwise it would still be the default where every driver is disabled.
CONF.set_override("disabled_drivers", [*CONF.drivers.disabled_drivers, NAME], group="drivers")
