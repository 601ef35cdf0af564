"""Routes for models, their versions, and analyses."""
