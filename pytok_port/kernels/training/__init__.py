"""The trainers' inner loops."""
