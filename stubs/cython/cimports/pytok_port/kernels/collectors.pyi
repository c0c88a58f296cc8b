from pytok_port.kernels.collectors import *
