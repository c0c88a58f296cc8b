from pytok_port.kernels.collecting import *
