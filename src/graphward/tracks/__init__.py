"""One package a track. Each runs an experiment, scores it against the truth, and gives a record.

The package NAME registers itself by holding the class `NameTrack` in its `track.py`.
"""

import pkgutil

from graphward.core.methods import Entry

METHODS = {
    found.name: Entry(f"{__name__}.{found.name}.track:{found.name.title()}Track", "")
    for found in pkgutil.iter_modules(__path__)
    if found.ispkg
}
