"""Learning who is likely to buy, from what phones find when they test the model on their own past."""
