from pytok_port.kernels.ranks import *
