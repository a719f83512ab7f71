"""One module for each producer of logs. `table.py` lists them."""
