"""ABLR: Attention Based Location Regression (Yuan, Mei and Zhu, AAAI 2019), and its ablations."""
