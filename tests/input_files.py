"""Build inputs as a study does, without running one."""

from pathlib import Path

import numpy as np

from ridgemc import inputs
from ridgemc.common.folder import Folder
from ridgemc.common.spec import by_kind
from ridgemc.networks.spaces import Space
from ridgemc.sampling.streams import Stream

X = np.array([[1.5, -2.25, 3], [0.125, 5, 1000], [7, 8.5, -9]])


def build(space, folder=".", **table):
    return by_kind(inputs.KINDS, table).build(space, Stream(0, (1,)), Folder(Path(folder)))


def read(path, dim=3, **keys):
    found = build(Space(dim), path.parent, kind="file", path=path.name, **keys)
    return found.rows(0, found.count)
