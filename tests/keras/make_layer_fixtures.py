"""Runs layer_cases.yaml through Keras, and writes its outputs, gradients and new statistics to layers.json."""

import json
from pathlib import Path
from typing import Any

import nasa_layers
import numpy as np
import tensorflow as tf
import yaml

HERE = Path(__file__).resolve().parent
BATCH = (2, 5, 4, 3)
# Keras 2.11 has no names for these.
ACTIVATIONS = {
    "relu6": tf.nn.relu6,
    "leaky_relu": tf.nn.leaky_relu,
    "silu": tf.nn.silu,
    "mish": lambda x: x * tf.tanh(tf.nn.softplus(x)),
}


def pattern(shape: Any, name: str) -> Any:
    """Irregular values, which layers_test.cpp computes too, so that they need not be stored."""
    steps = np.arange(int(np.prod(shape)), dtype=np.float64)
    values = np.sin(steps * steps * 0.37 + steps + sum(name.encode()))
    return (values + (1.5 if name.endswith("variance") else 0)).astype(np.float32).reshape(shape)


def make_layer(kind: str, arguments: dict[str, Any], name: str) -> Any:
    if arguments.get("activation") in ACTIVATIONS:
        arguments["activation"] = ACTIVATIONS[arguments["activation"]]
    # Only older versions take a negative threshold when the layer is made; the arithmetic is the same.
    threshold = arguments.pop("threshold") if arguments.get("threshold", 0) < 0 else None
    layer = (nasa_layers.BY_NAME.get(kind) or getattr(tf.keras.layers, kind))(name=name, **arguments)
    if threshold is not None:
        layer.threshold = threshold
    return layer


def make_model(layers: list[dict[str, dict[str, Any]]]) -> Any:
    values = [tf.keras.Input(BATCH[1:])]
    for entry in layers:
        ((kind, arguments),) = entry.items()
        sources = [values[index] for index in arguments.pop("inputs", [])] or values[-1]
        call = {"training": arguments.pop("training")} if "training" in arguments else {}
        values.append(make_layer(kind, arguments, f"layer{len(values)}")(sources, **call))
    return tf.keras.Model(values[0], values[-1])


def listed(tensor: Any) -> list[float]:
    return [float(f"{value:.6g}") for value in np.asarray(tensor).ravel()]


def run_case(name: str, layers: list[dict[str, dict[str, Any]]]) -> dict[str, list[float]]:
    model = make_model(layers)
    weights = {weight.name.removesuffix(":0"): weight for weight in model.weights}
    for weight_name, weight in weights.items():
        weight.assign(pattern(weight.shape, weight_name))
    images = tf.Variable(pattern(BATCH, "images"))
    training = not name.endswith("_inference")
    with tf.GradientTape() as tape:
        output = model(tf.identity(images), training=training)
        loss = tf.reduce_sum(output * pattern(output.shape, "upstream")) + (sum(model.losses) if training else 0)
    results = {"output": listed(output), "loss": listed(loss)}
    variables = {"images": images} | {weight.name.removesuffix(":0"): weight for weight in model.trainable_weights}
    results |= {f"gradient of {key}": listed(value) for key, value in tape.gradient(loss, variables).items()}
    return results | {key: listed(weight) for key, weight in weights.items() if "moving" in key}


def main() -> None:
    cases = yaml.safe_load((HERE / "layer_cases.yaml").read_text())
    lines = [f'"{name}":{json.dumps(run_case(name, layers), separators=(",", ":"))}' for name, layers in cases.items()]
    (HERE / "layers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
