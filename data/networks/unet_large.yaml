# The U-Net for much data and large objects.
include: unet.yaml
params: {width: 32, depth: 4}
