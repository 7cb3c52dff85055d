"""Pages and spreadsheets of finished experiments."""
