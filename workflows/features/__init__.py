"""Videos' features: how they are stored, extracted, imported and loaded."""
