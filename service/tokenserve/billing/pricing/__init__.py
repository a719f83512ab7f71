"""What tokens cost, and how many a hosted model takes."""
