"""Strategies for the rules that one query does not prove. Every module here is loaded."""
