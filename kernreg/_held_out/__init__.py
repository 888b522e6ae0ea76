"""The one loop that trains without some rows, and asks the model about them."""
