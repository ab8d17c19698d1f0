"""The model, and the text that the other two scripts use."""

import random
import re
from pydoc_data.topics import topics

import torch
from transformers import AutoModel, AutoTokenizer

NAME = "sentence-transformers/all-MiniLM-L6-v2"
LAYER = 2


def load():
    return AutoModel.from_pretrained(NAME).eval(), AutoTokenizer.from_pretrained(NAME)


def sentences():
    """Sentences to fit on, and others to measure on, from the manual that ships with Python.

    Replace them with text like yours: a narrowed layer is accurate only near what it was fitted on.
    """
    found = re.findall(r"[A-Z][^.]{40,300}\.", " ".join(" ".join(topics.values()).split()))
    distinct = sorted(set(found))
    random.Random(0).shuffle(distinct)
    return distinct[200:1400], distinct[:200]


@torch.inference_mode()
def embed(model, tokenizer, texts):
    """One mean-pooled vector for each text. Unpadded, so that hooks see only real tokens."""
    outputs = (model(**tokenizer(text, return_tensors="pt")) for text in texts)
    return torch.cat([output.last_hidden_state.mean(dim=1) for output in outputs])
