"""Has Keras 2 write the small model files in tests/keras/models, and its outputs for them in expected.json."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import tensorflow as tf
from nasa_layers import InputSelectLayer, ReflectionPadding2D, RepeatedGlobalAveragePooling2D

keras = tf.keras
layers = keras.layers

FOLDER = Path(__file__).parent / "models"
BANDS = 3
IMAGE = np.random.default_rng(1).uniform(-1, 1, (1, 4, 6, BANDS)).round(2).astype(np.float32)
KERNEL = "model_weights/only/only/kernel:0"

NASA_CONFIG = """
dataset:
  classes:
  - 1: {name: Clear, color: 3050327}
  - 2: {name: Cloud, color: 16777215}
  - 7: {name: Shadow, color: 3158112}
  images: {preprocess: {}}
io:
  tile_size: !!python/tuple [16, 24]
train:
  loss:
    MappedDice:
      mapping: {Clear: 0.0, 2: 1.0, Shadow: nodata}
"""


def image_input() -> Any:
    return keras.Input((None, None, BANDS))


def conv(filters: int, name: str | None = None, **arguments: Any) -> Any:
    return layers.Conv2D(filters, 3, padding="same", name=name, **arguments)


def branches() -> Any:
    """The first four convolutions have one shape, and Keras's order is not the order in which they are made."""
    image = image_input()
    shallow = conv(3, "shallow")(image)
    right = conv(3, "right", activation="tanh")(image)
    left = conv(3, "left", activation="relu")(image)
    deep = conv(3, "deep")(layers.Concatenate()([left, right]))
    joined = layers.BatchNormalization(name="norm")(layers.Add()([deep, shallow]))
    return keras.Model(image, conv(2, "last", activation="softmax")(joined))


def sequential() -> Any:
    first = conv(4, activation=layers.LeakyReLU(0.1), input_shape=(None, None, BANDS))
    return keras.Sequential([first, layers.BatchNormalization(), conv(BANDS)])


def nested() -> Any:
    """As NASA DELTA stores Pretrained, with a further model inside it."""
    inner_image = image_input()
    fine = layers.BatchNormalization(name="norm")(conv(2, "first", trainable=False)(inner_image))
    block = keras.Sequential([layers.MaxPooling2D(), conv(2, "second"), layers.Dropout(0.5)], name="block")
    encoder = keras.Model(inner_image, [inner_image, fine, block(fine)], name="encoder")

    image = image_input()
    outputs = encoder(image, training=False)
    coarse = layers.UpSampling2D()(InputSelectLayer(2)(outputs))
    joined = layers.Concatenate()([coarse, RepeatedGlobalAveragePooling2D()(coarse), InputSelectLayer(1)(outputs)])
    padded = ReflectionPadding2D((2, 1))(joined)
    return keras.Model(image, layers.Conv2D(1, (3, 5), activation="sigmoid", name="first")(padded))


def shared() -> Any:
    image = image_input()
    twice = conv(BANDS, "twice", activation="tanh")
    return keras.Model(image, conv(2)(twice(conv(BANDS)(twice(image)))))


def adapted() -> Any:
    normalization = layers.Normalization()
    normalization.adapt(IMAGE * [1, 2, 3] + 1)
    return keras.Sequential([image_input(), normalization, conv(2, kernel_constraint="max_norm")])


def with_policy(policy: str) -> Any:
    return keras.Sequential([image_input(), conv(2, dtype=policy), layers.Softmax(dtype="float32")])


def single(layer: Any) -> Any:
    return keras.Sequential([image_input(), layer])


def randomise(model: Any) -> Any:
    """Keras starts biases and statistics at values that would hide a mix-up."""
    random = np.random.default_rng(2)
    for weight in model.weights:
        if weight.name.split(":")[0] not in ("mean", "variance", "count"):
            low = 0.25 if "variance" in weight.name else -0.5
            weight.assign(random.uniform(low, 0.5, weight.shape).astype(weight.dtype.as_numpy_dtype))
    return model


def write_variant(name: str, change: Callable[[Any, Any], object]) -> None:
    """Writes plain.h5 again, with `change` to put its kernel back in some other way."""
    shutil.copy(FOLDER / "plain.h5", FOLDER / name)
    with h5py.File(FOLDER / name, "r+") as file:
        kernel = file[KERNEL][()]
        del file[KERNEL]
        change(file, kernel)


def store_as_old_h5py(file: Any, kernel: Any) -> None:
    file.create_dataset(KERNEL, data=kernel, compression="gzip", shuffle=True)
    file.attrs["model_config"] = np.bytes_(file.attrs["model_config"])
    weights = file["model_weights"]
    weights.attrs["layer_names0"] = np.array(list(weights.attrs["layer_names"]), dtype="S")
    del weights.attrs["layer_names"]


def store_virtually(file: Any, kernel: Any) -> None:
    layout = h5py.VirtualLayout(kernel.shape, kernel.dtype)
    layout[:] = h5py.VirtualSource("other.h5", "kernel", kernel.shape)
    file.create_virtual_dataset(KERNEL, layout)


def write_refused() -> None:
    def double(images: Any) -> Any:
        return images * 2

    # The function's code is stored, with the path of its file.
    double.__code__ = double.__code__.replace(co_filename="model.py")
    image = image_input()
    models = {
        "lambda": single(keras.Sequential([layers.Lambda(double, name="double")])),
        "op_lambda": keras.Model(image, image * 2),
        "channels_first": single(layers.UpSampling2D(data_format="channels_first", name="up")),
        "unknown_layer": single(layers.Permute((2, 1, 3), name="turn")),
        "two_outputs": keras.Model(image, [layers.ReLU()(image), layers.Softmax()(image)]),
        "always_training": keras.Model(image, layers.Dropout(0.5, name="drop")(image, training=True)),
    }
    for name, model in models.items():
        model.save(FOLDER / f"{name}.h5")
    write_variant("external_link.h5", lambda file, _: file.update({KERNEL: h5py.ExternalLink("other.h5", "kernel")}))
    write_variant(
        "external_storage.h5",
        lambda file, kernel: file.create_dataset(KERNEL, kernel.shape, "f", external=[("other", 0, kernel.nbytes)]),
    )
    write_variant("virtual_storage.h5", store_virtually)
    write_variant("plug_in.h5", lambda file, kernel: file.create_dataset(KERNEL, data=kernel, compression="lzf"))
    write_variant("huge_claim.h5", lambda file, _: file.create_dataset(KERNEL, (10**6, 10**6), "f", chunks=(8, 8)))


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    models = {
        "plain": single(conv(2, "only")),
        "branches": branches(),
        "sequential": sequential(),
        "nested": nested(),
        "shared": shared(),
        "adapted": adapted(),
        "float16": with_policy("float16"),
        "mixed_float16": with_policy("mixed_float16"),
    }
    for name, model in models.items():
        randomise(model).save(FOLDER / f"{name}.h5")
    randomise(single(tf.keras.layers.Conv2D(2, 2, strides=2, name="half"))).save(FOLDER / "encoder.h5")
    for name in ("branches", "nested"):
        models[name].save_weights(FOLDER / f"{name}_weights.h5")
    for name in ("nested", "adapted", "float16"):
        # Traces, which are the default, change the names of a nested model's variables in the checkpoint.
        models[name].save(FOLDER / f"{name}.savedmodel", save_traces=name == "nested")
        # TensorFlow's graph is large, differs each time, and is never read.
        (FOLDER / f"{name}.savedmodel/saved_model.pb").write_bytes(b"")
        (FOLDER / f"{name}.savedmodel/fingerprint.pb").unlink()
    with h5py.File(FOLDER / "nested.h5", "r+") as file:
        file.attrs["delta"] = NASA_CONFIG
    (FOLDER / "nested.savedmodel/assets.extra").mkdir()
    (FOLDER / "nested.savedmodel/assets.extra/delta_config.yaml").write_text(NASA_CONFIG)
    write_variant("old_h5py.h5", store_as_old_h5py)
    write_refused()

    arrays = {"image": IMAGE} | {name: model(IMAGE).numpy() for name, model in models.items()}
    lines = [f'"{name}": {json.dumps(array.astype(float).round(7).ravel().tolist())}' for name, array in arrays.items()]
    (FOLDER / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
