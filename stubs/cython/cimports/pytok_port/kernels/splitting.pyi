from pytok_port.kernels.splitting import *
