from pytok_port.kernels.pre_tokenizers import *
