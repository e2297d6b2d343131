"""The world to tensors: decoders, backbones and word vectors. Internal: programs use the `pipeline` package."""
