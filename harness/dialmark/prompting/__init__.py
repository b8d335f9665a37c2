"""What models are asked: prompt templates and the hints that they may show."""
