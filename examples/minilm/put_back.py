"""Put an exported block into the model, and see how far its embeddings move.

Usage: python put_back.py narrow.safetensors
"""

import sys

import torch
from safetensors.torch import load_file

from model import LAYER, embed, load, sentences

model, tokenizer = load()
_, held_out = sentences()
before = embed(model, tokenizer, held_out)

tensors = load_file(sys.argv[1])
width, hidden = tensors[f"encoder.layer.{LAYER}.intermediate.dense.weight"].shape
layer = model.encoder.layer[LAYER]
layer.intermediate.dense = torch.nn.Linear(hidden, width)
layer.output.dense = torch.nn.Linear(width, hidden)
assert not model.load_state_dict(tensors, strict=False).unexpected_keys

similarity = torch.cosine_similarity(before, embed(model, tokenizer, held_out))
print(f"width {width}: cosine similarity {similarity.mean():.4f}, at least {similarity.min():.4f}")
