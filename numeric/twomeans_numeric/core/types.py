"""Type aliases for numbers and arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# A float or a multiple-precision number, or an array of them. The libraries share no base class.
type Number = Any
# An array of floats, of integers, or of multiple-precision numbers with dtype object.
type Array = NDArray[Any]
type FloatArray = NDArray[np.float64]
type IndexArray = NDArray[np.intp]
