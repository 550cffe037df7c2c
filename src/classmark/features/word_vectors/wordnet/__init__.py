"""WordNet lemmas and hypernym trees."""
