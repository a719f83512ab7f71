"""Where vocabularies come from: names, files, the hub, and the downloads behind them."""
