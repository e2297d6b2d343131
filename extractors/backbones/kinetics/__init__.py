"""3-D video backbones trained on Kinetics-400."""
