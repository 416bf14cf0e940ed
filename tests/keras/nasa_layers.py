"""Stand-ins for NASA DELTA's own layers, with their class names and arguments, for writing and loading model files."""

from typing import Any

import tensorflow as tf

Layer: Any = tf.keras.layers.Layer


class ReflectionPadding2D(Layer):
    def __init__(self, padding: tuple[int, int] = (1, 1), **arguments: Any) -> None:
        super().__init__(**arguments)
        self.padding = tuple(padding)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "padding": self.padding}

    def call(self, images: Any) -> Any:
        columns, rows = self.padding
        return tf.pad(images, [[0, 0], [rows, rows], [columns, columns], [0, 0]], "REFLECT")


class RepeatedGlobalAveragePooling2D(Layer):
    def call(self, images: Any) -> Any:
        return tf.ones_like(images) * tf.reduce_mean(images, axis=[1, 2], keepdims=True)


class GaussianSample(Layer):
    """Gives the mean, as delta does outside training."""

    def __init__(self, kl_loss: bool = True, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.kl_loss = kl_loss

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "kl_loss": self.kl_loss}

    def call(self, mean_and_log_variance: list[Any]) -> Any:
        return tf.identity(mean_and_log_variance[0])


class InputSelectLayer(Layer):
    def __init__(self, arg_number: int) -> None:
        super().__init__()
        self.arg_number = arg_number

    def get_config(self) -> dict[str, Any]:
        return {"arg_number": self.arg_number}

    def call(self, choices: list[Any]) -> Any:
        return choices[self.arg_number]


BY_NAME = {kind.__name__: kind for kind in (ReflectionPadding2D, RepeatedGlobalAveragePooling2D, GaussianSample)}
