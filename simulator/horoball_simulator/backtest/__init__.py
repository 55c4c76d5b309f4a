"""A trial of Horoball on a shop's own file, which holds back the last days and asks who was going to buy in them."""
