"""How many input tokens a request has, whichever API it was written for."""
