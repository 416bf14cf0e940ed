# The U-Net for a first look, or for classes that differ by colour and fine texture.
include: unet.yaml
params: {width: 8, depth: 2}
