"""Fit CTGAN to a table of discrete columns. generators.py runs this with the peer's own interpreter.

python ctgan_peer.py TABLE.npy OUT.npy EPOCHS
"""

import sys

import numpy as np
import pandas as pd
from ctgan import CTGAN

source, out, epochs = sys.argv[1:]
table = pd.DataFrame(np.load(source)).rename(columns=str)
model = CTGAN(epochs=int(epochs), enable_gpu=False)
model.set_random_state(0)
model.fit(table, list(table.columns))
np.save(out, model.sample(len(table)).to_numpy(np.int64))
