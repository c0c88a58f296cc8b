from math import exp as exp
from math import fabs as fabs
from math import log1p as log1p

INFINITY: float
