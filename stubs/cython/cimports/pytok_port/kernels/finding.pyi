from pytok_port.kernels.finding import *
