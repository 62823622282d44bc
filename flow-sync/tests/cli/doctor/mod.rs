//! `flow-sync doctor`
