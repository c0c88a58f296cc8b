from pytok_port.kernels.added_tokens import *
