"""What follows the ledger and can be rebuilt from it: vectors, learners and confidence."""
