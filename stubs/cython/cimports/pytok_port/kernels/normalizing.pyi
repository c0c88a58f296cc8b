from pytok_port.kernels.normalizing import *
