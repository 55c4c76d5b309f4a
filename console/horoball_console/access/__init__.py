"""Who may see a page: sign-ins, roles, and the rules that every response carries."""
