"""What people would otherwise write: fastokens behind FastAPI. It runs in fastokens' environment."""

import os

from fastapi import FastAPI
from fastokens import Tokenizer
from pydantic import BaseModel

app, tokenizer = FastAPI(), Tokenizer.from_file(os.environ["TOKENIZER_JSON"])


class Text(BaseModel):
    text: str


@app.post("/v1/count")
async def count(body: Text) -> dict[str, int]:
    return {"count": len(tokenizer.encode(body.text).ids)}


@app.post("/v1/encode")
async def encode(body: Text) -> dict[str, list[int]]:
    return {"ids": tokenizer.encode(body.text).ids}
