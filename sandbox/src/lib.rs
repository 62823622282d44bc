//! A private, real Open vSwitch for tests, benchmarks and demos.
