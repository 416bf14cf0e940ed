"""Has Keras 2 work out losses, gradients, metrics, optimizer steps, schedules and callbacks for training.json.

Each case trains one 1x1 convolution. tests/ml/training/keras_test.cpp makes the same images, labels and first weights.
NASA DELTA's own losses are written here from their definitions.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

keras = tf.keras

TILES = 2
BANDS = 2
CLASS_WEIGHTS = [1.0, 2.0, 0.5]
# The classes are named a, b and c, and have the values 10, 20 and 30.
BINARY = {"a": 0.0, "b": 1.0, "c": "nodata"}
BINARY_ROWS: list[list[float] | None] = [[0.0], [1.0], None]

PixelLoss = Callable[[Any, Any], Any]


@dataclass
class Setting:
    ending: str = "softmax"
    outputs: int = 3
    size: tuple[int, int] = (5, 6)
    autoencoder: bool = False
    # Leaves some pixels unlabelled, and weighs the classes.
    uneven: bool = True
    rows: list[list[float] | None] = field(default_factory=lambda: [[1, 0, 0], [0, 1, 0], [0, 0, 1]])


class Trial:
    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        tile, row, column = np.indices((TILES, *setting.size))
        labels = (row // 3 + column // 2 + tile) % 3
        bands = [np.sin(0.37 * row + 0.61 * column * (band + 1) + tile) + (labels == band + 1) for band in range(BANDS)]
        self.images = np.stack(bands, -1).astype(np.float32)
        self.labelled = ((5 * row + 3 * column + tile) % 7 != 0) | (not setting.uneven)
        self.labels = labels
        self.counts = self.labelled & np.array([each is not None for each in setting.rows])[labels]
        table = np.array([each or [0] * len(setting.rows[0] or []) for each in setting.rows], np.float32)
        self.wanted = self.images if setting.autoencoder else table[labels]
        is_weighted = setting.uneven and not setting.autoencoder
        self.weights = self.counts * (np.array(CLASS_WEIGHTS)[labels] if is_weighted else 1)

        self.layer = keras.layers.Conv2D(setting.outputs, 1, activation=setting.ending)
        self.layer.build(self.images.shape)
        band, output = np.indices((BANDS, setting.outputs))
        kernel = 0.7 * (band == output) + 0.2 * np.cos(1 + 2 * band + 3 * output)
        self.layer.set_weights([kernel[None, None], 0.1 * np.arange(1, setting.outputs + 1)])

    def loss_and_gradients(self, per_pixel: PixelLoss) -> tuple[Any, Any]:
        with tf.GradientTape() as tape:
            losses = per_pixel(tf.constant(self.wanted), self.layer(self.images))
            loss = tf.reduce_sum(losses * self.weights.astype(np.float32)) / float(self.counts.sum())
        return loss, tape.gradient(loss, self.layer.weights)

    def case(self, train: dict[str, Any], **expected: Any) -> dict[str, Any]:
        shown = {key: value for key, value in vars(self.setting).items() if key not in ("rows", "autoencoder")}
        return {**shown, "train": {**train, "autoencoder": self.setting.autoencoder}, **expected}


def rounded(value: Any) -> float:
    return float(f"{float(value):.7g}")


def flat(tensors: Any) -> list[float]:
    return [rounded(value) for tensor in tensors for value in np.ravel(tensor)]


def component(name: str, arguments: dict[str, Any]) -> Any:
    return {name: arguments} if arguments else name


def dice(wanted: Any, predicted: Any) -> Any:
    overlap = tf.reduce_sum(tf.abs(wanted * predicted), -1)
    return 1 - (2 * overlap + 1) / (tf.reduce_sum(wanted**2 + predicted**2, -1) + 1)


def focal(wanted: Any, predicted: Any) -> Any:
    right = wanted * predicted + (1 - wanted) * (1 - predicted)
    return tf.reduce_sum(-(0.25 * wanted + 0.75 * (1 - wanted)) * (1 - right) ** 2 * tf.math.log(right), -1)


def ms_ssim(wanted: Any, predicted: Any) -> Any:
    window = min(11, min(wanted.shape[1:3]) // 16)
    return 1 - tf.image.ssim_multiscale(wanted, predicted, 4.0, filter_size=window)[:, None, None]


def surface(trial: Trial) -> PixelLoss:
    distances = np.zeros(trial.counts.shape, np.float32)
    is_object = trial.wanted[..., 0] > 0.5
    for tile, row, column in np.argwhere(trial.counts):
        others = np.argwhere(trial.counts[tile] & (is_object[tile] != is_object[tile, row, column]))
        nearest = np.hypot(*(others - (row, column)).T).min()
        distances[tile, row, column] = 1 - nearest if is_object[tile, row, column] else nearest
    return lambda _, predicted: predicted[..., 0] * distances


def keras_losses() -> list[tuple[Any, Setting, PixelLoss]]:
    sigmoid, linear = Setting("sigmoid"), Setting("linear")
    copying = Setting("linear", BANDS, autoencoder=True)
    classes: list[tuple[str, dict[str, Any], Setting]] = [
        ("CategoricalCrossentropy", {}, Setting()),
        ("CategoricalCrossentropy", {"label_smoothing": 0.2}, Setting()),
        ("CategoricalCrossentropy", {"from_logits": True, "label_smoothing": 0.1}, linear),
        ("CategoricalCrossentropy", {"from_logits": False}, Setting("softplus")),
        ("BinaryCrossentropy", {}, sigmoid),
        ("BinaryCrossentropy", {}, Setting("tanh")),
        ("BinaryCrossentropy", {"from_logits": True, "label_smoothing": 0.2}, linear),
        ("BinaryFocalCrossentropy", {}, sigmoid),
        ("BinaryFocalCrossentropy", {"from_logits": True, "gamma": 0.5, "label_smoothing": 0.1}, linear),
        ("BinaryFocalCrossentropy", {"apply_class_balancing": True, "alpha": 0.4}, sigmoid),
        ("MeanSquaredError", {}, Setting()),
        ("MeanSquaredError", {}, copying),
        ("MeanAbsoluteError", {}, copying),
        ("MeanAbsolutePercentageError", {}, Setting("linear", BANDS, (2, 3), autoencoder=True)),
        ("MeanSquaredLogarithmicError", {}, copying),
        ("Huber", {"delta": 0.3}, copying),
        ("LogCosh", {}, copying),
        ("Hinge", {}, linear),
        ("Hinge", {}, copying),
        ("SquaredHinge", {}, linear),
        ("CategoricalHinge", {}, linear),
        ("KLDivergence", {}, Setting()),
        ("Poisson", {}, Setting("softplus")),
        ("CosineSimilarity", {}, copying),
    ]
    losses = [
        (component(name, arguments), setting, getattr(keras.losses, name)(reduction="none", **arguments))
        for name, arguments, setting in classes
    ]
    functions = ["binary_crossentropy", "mse", "mae", "msle", "huber", "logcosh", "squared_hinge", "kld", "poisson"]
    return losses + [(name, sigmoid, keras.losses.get(name)) for name in functions]


def nasa_losses() -> list[tuple[Any, Setting, PixelLoss]]:
    bce, cce = keras.losses.binary_crossentropy, keras.losses.categorical_crossentropy
    binary = Setting("sigmoid", 1, rows=BINARY_ROWS)
    whole = Setting("sigmoid", 1, (33, 40), uneven=False, rows=[[0.0], [1.0], [0.0]])
    vectors = Setting(outputs=2, rows=[[1, 0], [0.25, 0.75], None])
    return [
        (
            "sparse_categorical_crossentropy",
            Setting(),
            lambda t, p: keras.losses.sparse_categorical_crossentropy(tf.argmax(t, -1), p),
        ),
        ("dice", Setting(), dice),
        ("focal", Setting("sigmoid"), focal),
        ("ms_ssim", Setting("linear", BANDS, (177, 190), True, False), ms_ssim),
        (
            "ms_ssim_mse",
            Setting("linear", BANDS, (37, 50), True, False),
            lambda t, p: ms_ssim(t, p) + keras.losses.mse(t, p),
        ),
        ({"MappedBinaryCrossentropy": {"mapping": BINARY}}, binary, bce),
        ({"MappedDice": {"mapping": {"10": 0, "20": 1, "30": "nodata"}}}, binary, dice),
        ({"MappedCategoricalCrossentropy": {"mapping": [[1, 0], [0.25, 0.75], "nodata"]}}, vectors, cce),
        (
            {"MappedCategoricalCrossentropy": {"mapping": [1, 0, 1]}},
            Setting(outputs=2, rows=[[0, 1], [1, 0], [0, 1]]),
            cce,
        ),
        ({"MappedMsssim": {"mapping": [0, 1, 0]}}, whole, ms_ssim),
        ({"MappedDiceBceMsssim": {"mapping": [0, 1, 0]}}, whole, lambda t, p: dice(t, p) + bce(t, p) + ms_ssim(t, p)),
        (
            {"MappedLossSum": {"mapping": BINARY, "losses": ["binary_crossentropy", "dice"], "weights": [2, 0.5]}},
            binary,
            lambda t, p: 2 * bce(t, p) + 0.5 * dice(t, p),
        ),
        ({"MappedLossSum": {"mapping": BINARY, "losses": ["surface"]}}, binary, surface(Trial(binary))),
    ]


def loss_cases() -> list[Any]:
    cases = []
    for written, setting, per_pixel in keras_losses() + nasa_losses():
        trial = Trial(setting)
        loss, gradients = trial.loss_and_gradients(per_pixel)
        cases.append(trial.case({"loss": written}, loss=rounded(loss), gradients=flat(gradients)))
    return cases


def optimizer_cases() -> list[Any]:
    optimizers: list[tuple[str, dict[str, Any]]] = [
        *((name, {}) for name in ["SGD", "RMSprop", "Adagrad", "Adadelta", "Adam", "AdamW", "Adamax", "Nadam"]),
        ("SGD", {"learning_rate": 0.3, "momentum": 0.8}),
        ("SGD", {"learning_rate": 0.3, "momentum": 0.8, "nesterov": True}),
        ("SGD", {"learning_rate": 0.3, "momentum": 0.8, "nesterov": True, "weight_decay": 0.2}),
        ("SGD", {"learning_rate": 0.3, "clipnorm": 0.2}),
        ("SGD", {"learning_rate": 0.3, "clipvalue": 0.1}),
        ("SGD", {"learning_rate": 0.3, "global_clipnorm": 0.2}),
        ("RMSprop", {"learning_rate": 0.1, "rho": 0.7, "momentum": 0.5, "centered": True, "epsilon": 0.01}),
        ("Adagrad", {"learning_rate": 0.3, "initial_accumulator_value": 0.02, "epsilon": 0.01, "weight_decay": 0.1}),
        ("Adadelta", {"learning_rate": 1.0, "rho": 0.6, "epsilon": 0.01}),
        ("Adam", {"learning_rate": 0.3, "beta_1": 0.6, "beta_2": 0.3, "epsilon": 0.01, "global_clipnorm": 0.2}),
        ("Adam", {"learning_rate": 0.3, "beta_2": 0.3, "amsgrad": True}),
        ("AdamW", {"learning_rate": 0.3, "beta_2": 0.3, "amsgrad": True, "weight_decay": 0.2}),
        ("AdamW", {"learning_rate": 0.3, "weight_decay": 0.2}),
        ("Adamax", {"learning_rate": 0.3, "beta_1": 0.6, "beta_2": 0.7, "epsilon": 0.01}),
        ("Nadam", {"learning_rate": 0.3, "beta_1": 0.6, "beta_2": 0.7, "epsilon": 0.01}),
    ]
    cases = []
    for name, arguments in optimizers:
        trial = Trial(Setting())
        optimizer = getattr(keras.optimizers.experimental, name)(jit_compile=False, **arguments)
        steps = []
        for _ in range(3):
            gradients = trial.loss_and_gradients(keras.losses.categorical_crossentropy)[1]
            optimizer.apply_gradients(zip(gradients, trial.layer.weights, strict=True))
            steps.append(flat(trial.layer.weights))
        cases.append(trial.case({"optimizer": component(name, arguments)}, weights=steps))
    return cases


def metric_cases() -> list[Any]:
    def measure(trial: Trial, name: str, arguments: dict[str, Any]) -> tuple[str, float]:
        keras.backend.clear_session()
        metric = getattr(keras.metrics, name)(**arguments)
        is_sparse = name.startswith("Sparse") or name in ("MeanIoU", "IoU")
        wanted = trial.labels if is_sparse else trial.wanted
        metric.update_state(wanted[trial.counts], trial.layer(trial.images).numpy()[trial.counts])
        return metric.name, rounded(metric.result())

    plain = ["SparseCategoricalAccuracy", "CategoricalAccuracy", "SparseCategoricalCrossentropy", "KLDivergence"]
    shared = ["RootMeanSquaredError", "MeanAbsoluteError", "MeanSquaredError", "BinaryAccuracy", "AUC", "Precision"]
    counts = ["Recall", "TruePositives", "TrueNegatives", "FalsePositives", "FalseNegatives", "BinaryCrossentropy"]
    of_classes: list[tuple[str, dict[str, Any]]] = [
        *((name, {}) for name in [*plain, *shared, "CosineSimilarity", "LogCoshError"]),
        ("SparseTopKCategoricalAccuracy", {"k": 2}),
        ("Recall", {"class_id": 1, "thresholds": 0.3}),
        ("MeanIoU", {"num_classes": 3, "sparse_y_pred": False}),
        ("IoU", {"num_classes": 3, "target_class_ids": [0, 2], "sparse_y_pred": False}),
        ("OneHotMeanIoU", {"num_classes": 3}),
    ]
    of_one_output: list[tuple[str, dict[str, Any]]] = [(name, {}) for name in shared + counts]
    of_one_output.append(("BinaryIoU", {"target_class_ids": [1], "threshold": 0.6}))
    cases = []
    for setting, loss, metrics in [
        (Setting(), "cross_entropy", of_classes),
        (Setting("sigmoid", 1, rows=BINARY_ROWS), {"MappedDice": {"mapping": BINARY}}, of_one_output),
    ]:
        trial = Trial(setting)
        figures = [measure(trial, name, arguments) for name, arguments in metrics]
        written = [
            component(name, {**arguments, "name": each[0]} if name in ("KLDivergence", "LogCoshError") else arguments)
            for (name, arguments), each in zip(metrics, figures, strict=True)
        ]
        cases.append(trial.case({"loss": loss, "metrics": written}, figures=dict(figures)))
    return cases


def schedule_cases() -> list[Any]:
    start = {"initial_learning_rate": 0.5}
    schedules: list[tuple[str, dict[str, Any]]] = [
        ("CosineDecay", {**start, "decay_steps": 9, "alpha": 0.1}),
        ("CosineDecayRestarts", {**start, "first_decay_steps": 3, "m_mul": 0.5, "alpha": 0.1}),
        ("CosineDecayRestarts", {**start, "first_decay_steps": 4, "t_mul": 1.0}),
        ("ExponentialDecay", {**start, "decay_steps": 4, "decay_rate": 0.5}),
        ("ExponentialDecay", {**start, "decay_steps": 4, "decay_rate": 0.5, "staircase": True}),
        ("InverseTimeDecay", {**start, "decay_steps": 4, "decay_rate": 0.5}),
        ("PiecewiseConstantDecay", {"boundaries": [2, 7], "values": [0.5, 0.2, 0.1]}),
        ("PolynomialDecay", {**start, "decay_steps": 8}),
        ("PolynomialDecay", {**start, "decay_steps": 4, "end_learning_rate": 0.1, "power": 2.0, "cycle": True}),
    ]
    return [
        {
            "schedule": {name: arguments},
            "rates": flat(map(getattr(keras.optimizers.schedules, name)(**arguments), range(12))),
        }
        for name, arguments in schedules
    ]


def callback_cases() -> list[Any]:
    """Gives the rate after each epoch, until the run stops."""
    losses = [5, 4, 4.5, 3.95, 4.2, 3, 3.1, 3.2, 3.3, 3.4, 3.5, 3.6]
    callbacks: list[tuple[str, dict[str, Any]]] = [
        ("EarlyStopping", {"patience": 1}),
        ("EarlyStopping", {"patience": 3}),
        ("EarlyStopping", {"patience": 3, "min_delta": 0.1}),
        ("EarlyStopping", {"patience": 2, "start_from_epoch": 4}),
        ("EarlyStopping", {"patience": 4, "baseline": 3.5}),
        ("EarlyStopping", {"patience": 2, "mode": "max"}),
        ("ReduceLROnPlateau", {"patience": 1, "factor": 0.5, "min_lr": 0.02}),
        ("ReduceLROnPlateau", {"patience": 2, "cooldown": 2, "min_delta": 0.1}),
    ]
    cases = []
    for name, arguments in callbacks:
        model = keras.Sequential()
        model.compile(keras.optimizers.SGD(1.0))
        callback = getattr(keras.callbacks, name)(**arguments)
        callback.set_model(model)
        callback.on_train_begin()
        rates = []
        for epoch, loss in enumerate(losses):
            callback.on_epoch_end(epoch, {"val_loss": loss})
            rates.append(rounded(model.optimizer.learning_rate.numpy()))
            if model.stop_training:
                break
        cases.append({"callback": {name: arguments}, "losses": losses, "rates": rates})
    return cases


def main() -> None:
    groups = {
        "losses": loss_cases(),
        "optimizers": optimizer_cases(),
        "metrics": metric_cases(),
        "schedules": schedule_cases(),
        "callbacks": callback_cases(),
    }
    parts = [
        f'"{name}": [\n' + ",\n".join(json.dumps(case, allow_nan=False) for case in cases) + "\n]"
        for name, cases in groups.items()
    ]
    (Path(__file__).parent / "training.json").write_text("{" + ",\n".join(parts) + "}\n")


if __name__ == "__main__":
    main()
