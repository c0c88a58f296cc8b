from pytok_port.kernels.text import *
