from pytok_port.kernels.word_cache import *
