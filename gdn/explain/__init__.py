"""Incidents, their causes, and a model in tables and sentences."""
