"""Routes for estimates at points and on maps, and the figures that come from them."""
