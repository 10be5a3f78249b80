"""Array types. On a kernel's argument they are also its compiled signature: C-contiguous, of this dtype."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

Floats = Annotated[NDArray[np.float64], "float64", 1]
Floats2 = Annotated[NDArray[np.float64], "float64", 2]
Floats3 = Annotated[NDArray[np.float64], "float64", 3]
Ints = Annotated[NDArray[np.int64], "int64", 1]  # offsets and counts, which may pass 2³¹
Ints2 = Annotated[NDArray[np.int64], "int64", 2]
Ints3 = Annotated[NDArray[np.int64], "int64", 3]
Nodes = Annotated[NDArray[np.int32], "int32", 1]  # node or front numbers, with −1 for none
Nodes2 = Annotated[NDArray[np.int32], "int32", 2]
Index = Annotated[NDArray[np.uint32], "uint32", 1]  # for inner loops: unsigned indices are never wrapped
Index2 = Annotated[NDArray[np.uint32], "uint32", 2]
Words = Annotated[NDArray[np.uint64], "uint64", 1]
Flags = Annotated[NDArray[np.bool_], "boolean", 1]

Sparse = Any  # a SciPy sparse array; SciPy ships no types
