"""Names and aliases to loaded tokenizers, and the downloads behind them."""
