"""Encoders with random weights, small enough to build in a test."""

import string

import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

MODEL_TYPES = ["bert", "distilbert", "roberta", "xlm-roberta", "mpnet"]
_DIMENSIONS = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}


def save_tiny_encoder(directory, model_type="bert", words=(), noise=0.15):
    """Save a `model_type` model in `directory`, and return it.

    The vocabulary is single characters and `words`. Gaussian `noise` is added to every parameter.
    """
    characters = string.ascii_lowercase + string.digits
    suffixes = [f"##{character}" for character in characters]
    tokens = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", *characters, *suffixes, *words]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    ffn_size = {"hidden_dim" if model_type == "distilbert" else "intermediate_size": 64}
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=len(tokens), max_position_embeddings=130, **_DIMENSIONS, **ffn_size
    )
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(config).eval()
    with torch.no_grad():  # so that every bias and scale affects the output
        for name, parameter in model.named_parameters():
            parameter += torch.randn_like(parameter) * (2 if "relative" in name else noise)
    model.save_pretrained(directory)
    tokenizer.save(str(directory / "tokenizer.json"))
    return model
