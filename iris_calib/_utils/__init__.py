"""Errors, atomic files and printing: nothing about evaluation."""
