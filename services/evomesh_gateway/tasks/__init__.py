"""Taking tasks in and giving results out."""
