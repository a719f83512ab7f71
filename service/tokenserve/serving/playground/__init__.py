"""The web page that shows how a text or a chat is split, and the routes that only it calls."""
