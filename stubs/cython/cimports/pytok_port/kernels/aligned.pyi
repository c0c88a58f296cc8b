from pytok_port.kernels.aligned import *
