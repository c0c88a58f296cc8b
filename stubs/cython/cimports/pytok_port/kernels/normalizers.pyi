from pytok_port.kernels.normalizers import *
