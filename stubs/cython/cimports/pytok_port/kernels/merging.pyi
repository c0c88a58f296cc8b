from pytok_port.kernels.merging import *
