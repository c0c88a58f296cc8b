from pytok_port.kernels.vocabulary import *
