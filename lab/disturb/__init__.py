"""The adversary: seeded episodes of disturbances, judged by what the device really did."""
