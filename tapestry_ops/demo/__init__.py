"""The demo, and the simulated hub that it and the tests run on."""
