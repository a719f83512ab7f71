"""How stages hand text to each other, the stage that finds added tokens, and the matchers that stages share."""
