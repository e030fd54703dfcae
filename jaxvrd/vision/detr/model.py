"""DETR with a ResNet (Carion et al., ECCV 2020), for inference. Batch norms are folded into the convolutions."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxvrd.core.arrays import Array, Params
from jaxvrd.vision.backbones import FeatureMap
from jaxvrd.vision.boxes import PaddedDetections, clip
from jaxvrd.vision.parts import PRETRAINED, apply_part
from jaxvrd.vision.precision import product
from jaxvrd.vision.regions import blank_padding, inside, normalise

STRIDE = 32


@dataclass(frozen=True)
class DetrConfig:
    classes: int = 91
    blocks: tuple[int, ...] = (3, 4, 6, 3)
    stem: int = 64
    width: int = 256
    hidden: int = 2048
    heads: int = 8
    layers: int = 6
    queries: int = 100

    @classmethod
    def of(cls, params: Params) -> Self:
        """Infers the config from the names and shapes of the parameters."""
        backbone = params["backbone"]
        queries, width = params["queries"].shape
        return cls(
            classes=len(params["classifier"]["bias"]) - 1,
            blocks=tuple(sum(name.startswith(f"layer{n}_") for name in backbone) for n in (1, 2, 3, 4)),
            stem=len(backbone["conv1"]["bias"]),
            width=width,
            hidden=len(params["encoder_0"]["fc1"]["bias"]),
            layers=sum(name.startswith("encoder_") for name in params),
            queries=queries,
        )


class DetrOutput(NamedTuple):
    logits: Array  # [B, queries, classes + 1]; the last is "no object"
    boxes: Array  # [B, queries, 4]: centre and size, as shares of the unpadded image
    features: FeatureMap  # the encoder's output


class Memory(NamedTuple):
    """A feature map as T tokens."""

    tokens: Array  # [B, T, width]
    positions: Array  # [B, T, width]
    mask: Array  # [B, T], false in padding


class _Dense(nn.Module):
    """A dense layer that multiplies in its kernel's precision."""

    features: int

    @nn.compact
    def __call__(self, values: Array) -> Array:
        kernel = self.param("kernel", PRETRAINED, (values.shape[-1], self.features))
        return product("...i,io->...o", values, kernel) + self.param("bias", PRETRAINED, (self.features,))


class _Conv(nn.Module):
    """A square convolution that multiplies in its kernel's precision."""

    features: int
    side: int
    stride: int

    @nn.compact
    def __call__(self, values: Array) -> Array:
        kernel = self.param("kernel", PRETRAINED, (self.side, self.side, values.shape[-1], self.features))
        bias = self.param("bias", PRETRAINED, (self.features,))
        if kernel.dtype == jnp.bfloat16:  # on a CPU, XLA's products gain from bfloat16, and its convolutions do not
            windows = _windows(values.astype(kernel.dtype), self.side, self.stride)
            return product("...i,io->...o", windows, kernel.reshape(-1, self.features)) + bias
        padding = [(self.side // 2, self.side // 2)] * 2
        layout = "NHWC", "HWIO", "NHWC"
        strides = self.stride, self.stride
        maps = jax.lax.conv_general_dilated(jnp.asarray(values), kernel, strides, padding, dimension_numbers=layout)
        return maps + bias


def _windows(values: Array, side: int, stride: int) -> Array:
    """[B, H / stride, W / stride, side * side * C]: the window around each cell of a bfloat16 map [B, H, W, C]."""
    _, height, width, _ = values.shape
    margin = side // 2, side // 2
    # XLA copies integers directly, but would copy bfloat16 through float32.
    bits = jnp.pad(jnp.asarray(values).view(jnp.uint16), ((0, 0), margin, margin, (0, 0)))
    bits = jax.lax.optimization_barrier(bits)  # or XLA would compute the input again for every shift
    shifted = [bits[:, y : y + height : stride, x : x + width : stride] for y, x in np.ndindex(side, side)]
    return jnp.concatenate(shifted, -1).view(jnp.bfloat16)


class Stem(nn.Module):
    width: int
    isolated: bool

    @nn.compact
    def __call__(self, images: Array, sizes: Array) -> FeatureMap:
        values: Array = nn.relu(_Conv(self.width, 7, 2, name="conv1")(normalise(images, sizes)))
        values = blank_padding(values, (sizes + 1) // 2) if self.isolated else values
        return FeatureMap(nn.max_pool(values, (3, 3), (2, 2), ((1, 1), (1, 1))), (sizes + 3) // 4)


class Bottleneck(nn.Module):
    width: int
    stride: int
    projects: bool  # whether the shortcut is a layer too
    isolated: bool

    @nn.compact
    def __call__(self, features: FeatureMap) -> FeatureMap:
        values, sizes = features
        width, stride = self.width, self.stride
        hidden: Array = nn.relu(_Dense(width, name="conv1")(values))
        hidden = blank_padding(hidden, sizes) if self.isolated else hidden
        hidden = nn.relu(_Conv(width, 3, stride, name="conv2")(hidden))
        if self.projects:
            values = _Dense(4 * width, name="downsample")(values[:, ::stride, ::stride])
        values = nn.relu(values + _Dense(4 * width, name="conv3")(hidden))
        precision = self.variables["params"]["conv3"]["kernel"].dtype  # the next block would round it anyway
        return FeatureMap(values.astype(precision), (sizes + stride - 1) // stride)


class ResNet(nn.Module):
    config: DetrConfig
    isolated: bool

    @nn.compact
    def __call__(self, images: Array, sizes: Array) -> FeatureMap:
        features = apply_part(self, Stem(self.config.stem, self.isolated, parent=None), images, sizes)
        for stage, blocks in enumerate(self.config.blocks):
            for block in range(blocks):
                stride = 2 if stage > 0 and block == 0 else 1
                layer = Bottleneck(self.config.stem * 2**stage, stride, block == 0, self.isolated, parent=None)
                features = apply_part(self, layer, features, name=f"layer{stage + 1}_{block}")
        return features


class Attention(nn.Module):
    heads: int

    @nn.compact
    def __call__(self, queries: Array, keys: Array, values: Array, mask: Array | None = None) -> Array:
        def split(name: str, tokens: Array) -> Array:
            return _Dense(tokens.shape[-1], name=name)(tokens).reshape(*tokens.shape[:2], self.heads, -1).swapaxes(1, 2)

        projected = split("q_proj", queries)
        logits = (projected * projected.shape[-1] ** -0.5) @ split("k_proj", keys).swapaxes(2, 3)
        weights = nn.softmax(logits if mask is None else logits + jnp.where(mask, 0, -1e9)[:, None, None])
        attended = (weights @ split("v_proj", values)).swapaxes(1, 2).reshape(queries.shape)
        return _Dense(queries.shape[-1], name="out_proj")(attended)


class Layer(nn.Module):
    """An encoder layer or, given a memory, a decoder layer."""

    config: DetrConfig

    @nn.compact
    def __call__(self, tokens: Array, positions: Array, mask: Array | None, memory: Memory | None = None) -> Array:
        def norm(name: str, values: Array) -> Array:
            return nn.LayerNorm(1e-5, name=f"{name}_layer_norm")(values)

        attention = Attention(self.config.heads, name="self_attn")
        tokens = norm("self_attn", tokens + attention(tokens + positions, tokens + positions, tokens, mask))
        if memory is not None:
            attention = Attention(self.config.heads, name="encoder_attn")
            keys = memory.tokens + memory.positions
            tokens = norm("encoder_attn", tokens + attention(tokens + positions, keys, memory.tokens, memory.mask))
        hidden = nn.relu(_Dense(self.config.hidden, name="fc1")(tokens))
        return norm("final", tokens + _Dense(self.config.width, name="fc2")(hidden))


class Projection(nn.Module):
    """Makes the transformer's inputs: the encoder's tokens, and the decoder's positions and tokens."""

    config: DetrConfig

    @nn.compact
    def __call__(self, values: Array, cells: Array) -> tuple[Memory, Array, Array]:
        config = self.config
        batch, height, width, _ = values.shape
        positions = _positional_encoding(cells, height, width, config.width).reshape(batch, -1, config.width)
        tokens = _Dense(config.width, name="input_projection")(values).reshape(positions.shape)
        queries = self.param("queries", PRETRAINED, (config.queries, config.width))
        memory = Memory(tokens, positions, inside(cells, height, width).reshape(batch, -1))
        return memory, queries, jnp.zeros((batch, *queries.shape))


class Heads(nn.Module):
    """The logits and boxes of `DetrOutput`."""

    config: DetrConfig

    @nn.compact
    def __call__(self, tokens: Array) -> tuple[Array, Array]:
        hidden = tokens = nn.LayerNorm(1e-5, name="decoder_layer_norm")(tokens)
        for layer in range(2):
            hidden = nn.relu(_Dense(self.config.width, name=f"box_{layer}")(hidden))
        boxes = nn.sigmoid(nn.Dense(4, precision="highest", kernel_init=PRETRAINED, name="box_2")(hidden))
        return _Dense(self.config.classes + 1, name="classifier")(tokens), boxes


class Detr(nn.Module):
    """Takes uint8 images [B, H, W, 3] at the top left of their canvas, and their sizes [B, 2].

    As in the original, attention ignores the padding but the backbone sees it, so an image's result
    depends a little on its canvas. `isolated` blanks the padding there too: each image then gets
    exactly what the original gives it alone. If `features` are given, the backbone is not run.
    """

    config: DetrConfig = DetrConfig()
    isolated: bool = False

    @nn.compact
    def __call__(self, images: Array, sizes: Array, features: FeatureMap | None = None) -> DetrOutput:
        config = self.config
        values, cells = features or ResNet(config, self.isolated, name="backbone")(images, sizes)
        if not self.isolated:  # the original shrinks its mask by nearest-neighbour sampling
            cells = -(-sizes * jnp.array(values.shape[1:3]) // jnp.array(images.shape[1:3]))
        memory, queries, tokens = apply_part(self, Projection(config, parent=None), values, cells)
        layer = Layer(config, parent=None)
        for index in range(config.layers):
            memory = memory._replace(tokens=apply_part(self, layer, *memory, name=f"encoder_{index}"))
        for index in range(config.layers):
            tokens = apply_part(self, layer, tokens, queries, None, memory, name=f"decoder_{index}")
        logits, boxes = apply_part(self, Heads(config, parent=None), tokens)
        return DetrOutput(logits, boxes, FeatureMap(memory.tokens.reshape(*values.shape[:3], -1), cells))


def _positional_encoding(cells: Array, height: int, width: int, channels: int) -> Array:
    periods = 10000 ** (jnp.arange(channels // 4) / (channels // 4))

    def waves(count: int, valid: Array) -> Array:
        angles = (jnp.arange(1, count + 1) / (valid[:, None] + 1e-6) * 2 * jnp.pi)[..., None] / periods
        return jnp.stack([jnp.sin(angles), jnp.cos(angles)], -1).reshape(len(valid), count, -1)

    down, across = jnp.broadcast_arrays(waves(height, cells[:, 0])[:, :, None], waves(width, cells[:, 1])[:, None])
    return jnp.concatenate([down, across], -1)


@jax.jit
def to_detections(output: DetrOutput, sizes: Array) -> PaddedDetections:
    """Each query's likeliest class, with its box in pixels."""
    probabilities = nn.softmax(output.logits)[..., :-1]
    middle, half = output.boxes[..., :2], output.boxes[..., 2:] / 2
    boxes = clip(jnp.concatenate([middle - half, middle + half], -1), jnp.ones(2)) * jnp.tile(sizes[:, None, ::-1], 2)
    return PaddedDetections(boxes, probabilities.argmax(-1), probabilities.max(-1))
