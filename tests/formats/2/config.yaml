dataset:
  images: image.tif
  labels: labels.tif
  classes: {10: smooth, 80: rough}
train:
  network: {name: unet, params: {width: 4, depth: 1}}
  validation: {images: image.tif, labels: labels.tif}
  keep: average
  total_steps: 24
  batch_size: 4
io: {tile_size: 16}
