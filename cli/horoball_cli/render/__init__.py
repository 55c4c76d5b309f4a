"""What commands show: text and tables in the terminal, JSON, and the HTML page of a Match."""
