//! What a process holds, by `/proc`.

use std::fs;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub resident_kib: usize,
    /// Leaves out the program's own pages, which come in as more of its code runs.
    pub anonymous_kib: usize,
    pub descriptors: usize,
}

impl Usage {
    pub fn of(process: u32) -> Self {
        let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
        let kib = |name: &str| {
            let (_, rest) = status.split_once(name).unwrap();
            rest.split_whitespace().next().unwrap().parse().unwrap()
        };
        Self {
            resident_kib: kib("VmRSS:"),
            anonymous_kib: kib("RssAnon:"),
            descriptors: open_files(process).count(),
        }
    }
}

/// What each descriptor leads to.
pub fn open_files(process: u32) -> impl Iterator<Item = PathBuf> {
    let descriptors = fs::read_dir(format!("/proc/{process}/fd")).unwrap();
    descriptors.filter_map(|descriptor| fs::read_link(descriptor.ok()?.path()).ok())
}
