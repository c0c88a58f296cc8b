from pytok_port.kernels.matching import *
