from pytok_port.kernels.trie import *
