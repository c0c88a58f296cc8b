from pytok_port.kernels.automaton import *
