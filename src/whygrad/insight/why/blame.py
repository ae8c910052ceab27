"""BRIDGE"""
