"""MSAT: the Multi-Stage Aggregated Transformer (Zhang et al., CVPR 2021), and its ablations."""
