from pytok_port.kernels.model import *
