"""What names mean, by a pretrained multilingual sentence model. It reads public names and queries, never a person."""
