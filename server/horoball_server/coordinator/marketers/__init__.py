"""Who may advertise, under which names and on what terms, and what each keeps here."""
