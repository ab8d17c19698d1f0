"""Write the block's weights, and the tokens that enter it, into the current folder."""

import numpy as np
from safetensors.torch import save_file

from model import LAYER, embed, load, sentences

model, tokenizer = load()
prefixes = tuple(f"encoder.layer.{LAYER}.{part}.dense." for part in ("intermediate", "output"))
block = {name: tensor for name, tensor in model.state_dict().items() if name.startswith(prefixes)}
save_file(block, "block.safetensors")

tokens = []
model.encoder.layer = model.encoder.layer[: LAYER + 1]  # later layers do not affect this one
model.encoder.layer[LAYER].intermediate.register_forward_pre_hook(
    lambda _, inputs: tokens.append(inputs[0][0].numpy())
)
for name, texts in zip(("fit", "held_out"), sentences(), strict=True):
    tokens.clear()
    embed(model, tokenizer, texts)
    np.save(f"{name}.npy", np.concatenate(tokens))
    print(f"{name}.npy: {sum(map(len, tokens))} tokens")
