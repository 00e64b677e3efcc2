"""A SmolVLA small enough to train in a test, made without a download."""

from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import (
    PreTrainedTokenizerFast,
    SmolVLMConfig,
    SmolVLMImageProcessor,
    SmolVLMProcessor,
    SmolVLMVideoProcessor,
)

SPECIAL = {
    "image_token": "<image>",
    "fake_image_token": "<fake_token_around_image>",
    "global_image_token": "<global-img>",
    "end_of_utterance_token": "<end_of_utterance>",
}


def save_backbone(folder, texts):
    """Its tokenizer knows the words of those texts. Returns the tokenizer, and the trainer's options."""
    splitter = pre_tokenizers.Whitespace()
    words = [
        "<pad>",
        "<unk>",
        *SPECIAL.values(),
        *(word for text in texts for word, _ in splitter.pre_tokenize_str(text)),
    ]
    words = list(dict.fromkeys(words))
    core = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, "<unk>"))
    core.pre_tokenizer = splitter
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="<pad>", unk_token="<unk>", extra_special_tokens=SPECIAL
    )
    parts = {"image_processor": SmolVLMImageProcessor(), "video_processor": SmolVLMVideoProcessor()}
    SmolVLMProcessor(tokenizer=tokenizer, **parts).save_pretrained(folder)
    layers = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    text = {
        "model_type": "llama",
        "vocab_size": len(words),
        "num_key_value_heads": 2,
        "head_dim": 16,
        "pad_token_id": 0,
    }
    vision = {"image_size": 32, "patch_size": 8}
    config = SmolVLMConfig(text_config=layers | text, vision_config=layers | vision, image_token_id=2, pad_token_id=0)
    config.save_pretrained(folder)
    options = f"vlm_model_name={folder} load_vlm_weights=false num_vlm_layers=2 resize_imgs_with_padding=[32,32]"
    return tokenizer, [f"--policy.{option}" for option in [*options.split(), "chunk_size=5", "n_action_steps=5"]]
