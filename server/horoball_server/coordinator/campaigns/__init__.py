"""Campaigns from launch to bill."""
