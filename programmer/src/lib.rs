//! Keeps an Open vSwitch bridge's flows as an agent desires them, through restarts.
