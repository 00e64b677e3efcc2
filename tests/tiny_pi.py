"""lerobot's pi0 and pi0.5 accept only sizes of billions of weights. This shrinks them, and keeps their code."""

from contextlib import ExitStack, contextmanager
from unittest import mock

from lerobot.policies.pi0 import modeling_pi0
from lerobot.policies.pi05 import modeling_pi05


@contextmanager
def tiny_gemma():
    with ExitStack() as patches:
        for module in (modeling_pi0, modeling_pi05):
            small = module.GemmaConfig(width=32, depth=2, mlp_dim=32, num_heads=8, num_kv_heads=1, head_dim=8)
            shrunk = _shrunk(module.PaliGemmaForConditionalGenerationWithPiGemma)
            patches.enter_context(mock.patch.object(module, "get_gemma_config", lambda _, small=small: small))
            patches.enter_context(mock.patch.object(module, "PaliGemmaForConditionalGenerationWithPiGemma", shrunk))
        yield


def _shrunk(model_class):
    def make(config):
        sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
        config.vision_config.update(sizes | {"projection_dim": 32})
        config.text_config.vocab_size = 64
        return model_class(config=config)

    return make
