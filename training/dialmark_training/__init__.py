"""Trainers whose output folders are models for `bench run`."""
