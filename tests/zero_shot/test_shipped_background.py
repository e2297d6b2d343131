from extractors.backbones import load_text_encoder, resolve_recipe
from grounding.arrays import unit
from grounding.zero_shot import background_sentences
from workflows.encoders.background import shipped_background


def test_the_shipped_embeddings_are_the_real_text_encoders(siglip2):
    sentences, shipped = background_sentences(), shipped_background(siglip2[0])
    some = [0, len(sentences) // 2, len(sentences) - 1]
    real = load_text_encoder(siglip2[0], device="cpu").encode([sentences[place] for place in some])
    assert len(shipped) == len(sentences)
    assert (unit(shipped[some]) * unit(real)).sum(axis=1).min() > 0.9999


def test_other_weights_get_none(tiny_tower):
    assert shipped_background(resolve_recipe(tiny_tower)) is None
