"""Finding, downloading and reading pretrained weights."""
