"""Takes in references and feedback, and their scores."""
