"""Images in a chat: their files, their hashes, and the ids that each family of models gives them."""
