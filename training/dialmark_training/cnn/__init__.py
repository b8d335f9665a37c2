"""A ResNet that classifies the dial and regresses the position of its needle."""
