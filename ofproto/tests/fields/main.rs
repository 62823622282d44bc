//! Fields, matches and flow lines, checked against a real switch with ovs-ofctl as the witness.

mod builder;
mod canonical;
mod cases;
mod differential;
mod grammar;
mod links;
mod samples;
mod switch;

use ofproto::Flow;

#[track_caller]
fn flow(text: &str) -> Flow {
    text.parse()
        .unwrap_or_else(|error| panic!("{text}: {error}"))
}
