"""Runs the arm64 build in a guest, and reads its traces with this machine's build."""
