from pytok_port.kernels.buffers import *
