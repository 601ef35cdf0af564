"""Routes for what users import and define."""
