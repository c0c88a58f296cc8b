from pytok_port.kernels.guard import *
