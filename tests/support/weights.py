"""Files of random weights in the published layouts. They stand in for the format, never for a trained model."""

import json
import string

C3D_LAYOUTS = {
    "mmaction2": [f"conv{name}.conv" for name in ("1a", "2a", "3a", "3b", "4a", "4b", "5a", "5b")] + ["fc6", "fc7"],
    "DavideA": [f"conv{name}" for name in ("1", "2", "3a", "3b", "4a", "4b", "5a", "5b")] + ["fc6", "fc7", "fc8"],
    "jfzhang95": [f"features.{n}" for n in (0, 3, 6, 8, 11, 13, 16, 18)] + [f"classifier.{n}" for n in (0, 3, 6)],
}


def make_c3d_weights(path, layout="mmaction2", seed=0, small=False):
    """A 312 MB file in torch's old format, scaled so that activations neither die nor grow.

    In a `small` one each row of a weight is the row before moved on by one value, so it stores under 1 MB.
    """
    import torch

    channels = [3, 64, 128, 256, 256, 512, 512, 512, 512]
    shapes = [(channels[i + 1], channels[i], 3, 3, 3) for i in range(8)] + [(4096, 8192), (4096, 4096), (487, 4096)]
    generator = torch.Generator().manual_seed(seed)
    tensors = {}
    for name, shape in zip(C3D_LAYOUTS[layout], shapes, strict=False):
        row = torch.empty(shape[1:])
        bound, step = (6 / row.numel()) ** 0.5 / (64 if shape[1] == 3 else 1), 1 if small else row.numel()
        values = torch.empty((shape[0] - 1) * step + row.numel()).uniform_(-bound, bound, generator=generator)
        tensors[f"{name}.weight"] = values.as_strided(shape, (step, *row.stride()))
        tensors[f"{name}.bias"] = torch.empty(shape[0]).uniform_(-0.1, 0.1, generator=generator)
    torch.save(tensors, path, _use_new_zipfile_serialization=False)
    return path


def make_kinetics_weights(path, name, seed=0):
    """Saves the library's whole model, classifier and all, as the library publishes it, and returns that model."""
    import torch

    if name in ("r2plus1d_18", "s3d"):
        import torchvision.models.video as library
    else:
        import pytorchvideo.models.hub as library
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(seed)
        model = getattr(library, name)().eval()
        for module in model.modules():
            if isinstance(module, torch.nn.Conv3d):
                torch.nn.init.kaiming_uniform_(module.weight, nonlinearity="relu")
            elif isinstance(module, torch.nn.BatchNorm3d):
                # pytorchvideo starts each residual branch at zero, which would hide a mistake inside it.
                module.weight.uniform_(0.7, 1.1)
                module.weight *= 0.3 if getattr(module, "block_final_bn", False) else 1
                module.running_mean.uniform_(-0.1, 0.1)
                module.running_var.uniform_(0.8, 1.2)
    state = model.state_dict()
    torch.save(state if name in ("r2plus1d_18", "s3d") else {"model_state": state, "epoch": 1}, path)
    return model


def make_image_text_folder(folder, kind="siglip", seed=0):
    """A tiny "siglip", "siglip2" (NaFlex) or "clip" model with 32-d features, a processor and a letter tokenizer."""
    import tokenizers
    import torch
    import transformers

    pieces = ["<pad>", "<unk>", *string.ascii_lowercase, *string.digits, " ", "<eos>"]
    end = len(pieces) - 1
    letters = tokenizers.Tokenizer(tokenizers.models.BPE({p: i for i, p in enumerate(pieces)}, [], unk_token="<unk>"))
    letters.post_processor = tokenizers.processors.TemplateProcessing("$A <eos>", special_tokens=[("<eos>", end)])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=letters, pad_token="<pad>", unk_token="<unk>", eos_token="<eos>"
    )
    tokenizer.save_pretrained(folder)

    tower = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 3, "num_attention_heads": 4}
    text = tower | {"vocab_size": len(pieces), "max_position_embeddings": 48}
    text |= {"pad_token_id": 0, "bos_token_id": None, "eos_token_id": end}
    vision = tower | {"patch_size": 8} | ({"num_patches": 16} if kind == "siglip2" else {"image_size": 32})
    extra = {"projection_dim": 32} if kind == "clip" else {}
    config = transformers.AutoConfig.for_model(kind, text_config=text, vision_config=vision, **extra)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(seed)
        model = transformers.AutoModel.from_config(config)
        for parameter in model.parameters():  # Biases start at 0 and gains at 1, which would hide a mistake.
            parameter += 0.05 * torch.randn_like(parameter)
    model.save_pretrained(folder)

    half = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3, "resample": 2}
    processor = {
        "siglip": {"image_processor_type": "SiglipImageProcessor", "size": {"height": 32, "width": 32}} | half,
        "siglip2": {"image_processor_type": "Siglip2ImageProcessor", "patch_size": 8, "max_num_patches": 16} | half,
        "clip": {"image_processor_type": "CLIPImageProcessor", "size": 32, "crop_size": 32, "resample": 3},
    }[kind]
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return folder
