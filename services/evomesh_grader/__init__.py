"""Grades answers: the graders, each member's credit, and the sandbox for code."""
