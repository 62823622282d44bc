//! Bounds the memory and the time that files can ask for.

use std::sync::Arc;

use crate::message::Bucket;
use crate::{Flow, Group};

const ENTRIES: usize = 2_000_000;
const BYTES: usize = 384 << 20;
const COMPARISONS: usize = 50_000_000;
const LONGEST_NAME: usize = 1024;
/// About what each takes in memory, beside its own bytes.
const NAME_OVERHEAD: usize = 64;
const BUCKET_OVERHEAD: usize = 16;
const RESOURCE_OVERHEAD: usize = 320;
/// A comparison with a flow counts once more for each this many of its bytes.
const BYTES_PER_COMPARISON: usize = 256;

/// What a set of files may still hold and cost. Give one to the [`FileParser`](super::FileParser)
/// of each file in turn, and the limits hold for all of them together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    entries: usize,
    bytes: usize,
    comparisons: usize,
}

/// Which limit was passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BudgetError {
    /// Too many flows, groups and meters. Repeats count.
    #[error("the files pass the limit of {ENTRIES} flows, groups and meters")]
    Entries,
    /// They take too much memory.
    #[error("the files' flows and groups pass the limit of {} MiB in memory", BYTES >> 20)]
    Bytes,
    /// `modify` and `delete` lines take too long.
    #[error(
        "the `modify` and `delete` lines pass the limit of {COMPARISONS} comparisons with earlier \
         flows; use the strict forms, or write only the flows that should remain"
    )]
    Comparisons,
}

impl Budget {
    /// Counts a flow that came from somewhere other than a flow file.
    ///
    /// # Errors
    ///
    /// A limit has been passed.
    pub fn add_flow(&mut self, flow: &Flow) -> Result<(), BudgetError> {
        self.add(size(flow))
    }

    /// Counts again what a file used when it took a budget from `before` to `after`.
    ///
    /// # Errors
    ///
    /// A limit has been passed.
    #[doc(hidden)]
    pub fn add_again(&mut self, before: Self, after: Self) -> Result<(), BudgetError> {
        self.entries += after.entries.saturating_sub(before.entries);
        self.bytes += after.bytes.saturating_sub(before.bytes);
        self.compare(after.comparisons.saturating_sub(before.comparisons))
    }

    /// Whether every limit holds.
    ///
    /// # Errors
    ///
    /// The limit that has been passed.
    pub fn check(&self) -> Result<(), BudgetError> {
        if self.entries > ENTRIES {
            Err(BudgetError::Entries)
        } else if self.bytes > BYTES {
            Err(BudgetError::Bytes)
        } else if self.comparisons > COMPARISONS {
            Err(BudgetError::Comparisons)
        } else {
            Ok(())
        }
    }

    pub(super) fn add_group(&mut self, group: &Group) -> Result<(), BudgetError> {
        let size = |bucket: Bucket<'_>| BUCKET_OVERHEAD + bucket.actions().as_bytes().len();
        let buckets: usize = group.view().buckets().into_iter().map(size).sum();
        self.add(
            RESOURCE_OVERHEAD + buckets + names_size(group.port_names().chain(group.table_names())),
        )
    }

    /// Counts a meter, or a line of its bands, by the length of its text, which no band exceeds.
    pub(super) fn add_meter(&mut self, text: &str) -> Result<(), BudgetError> {
        self.add(RESOURCE_OVERHEAD + text.len())
    }

    pub(super) fn replace_flow(&mut self, old: &Flow, new: &Flow) -> Result<(), BudgetError> {
        self.bytes = (self.bytes + size(new)).saturating_sub(size(old));
        // Building a flow takes about as long as this many comparisons.
        self.compare(8 * (1 + size(new) / BYTES_PER_COMPARISON))
    }

    pub(super) fn compare_with(&mut self, flow: &Flow) -> Result<(), BudgetError> {
        self.compare(1 + encoded_size(flow) / BYTES_PER_COMPARISON)
    }

    pub(super) fn compare(&mut self, count: usize) -> Result<(), BudgetError> {
        self.comparisons += count;
        self.check()
    }

    fn add(&mut self, bytes: usize) -> Result<(), BudgetError> {
        self.entries += 1;
        self.bytes += bytes;
        self.check()
    }
}

/// Refuses a name too long to be a real port's. Every report about its flow would repeat it.
pub(super) fn check_names<'a>(mut names: impl Iterator<Item = &'a Arc<str>>) -> Result<(), String> {
    if names.any(|name| name.len() > LONGEST_NAME) {
        return Err(format!(
            "a port's name is longer than the limit of {LONGEST_NAME} bytes"
        ));
    }
    Ok(())
}

fn size(flow: &Flow) -> usize {
    encoded_size(flow) + names_size(flow.port_names().chain(flow.table_names()))
}

fn encoded_size(flow: &Flow) -> usize {
    let view = flow.view();
    view.matching().as_bytes().len() + view.instructions().as_bytes().len()
}

fn names_size<'a>(names: impl Iterator<Item = &'a Arc<str>>) -> usize {
    names.map(|name| NAME_OVERHEAD + name.len()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::FileParser;

    /// The line that is refused when only this much is left, and why.
    fn refusal(left: [usize; 3], text: &str) -> Option<(u32, BudgetError)> {
        let mut parser = FileParser::with_budget(Budget {
            entries: ENTRIES - left[0],
            bytes: BYTES - left[1],
            comparisons: COMPARISONS - left[2],
        });
        let error = text.lines().find_map(|line| parser.push_line(line).err())?;
        let over = parser.budget().check().unwrap_err();
        assert_eq!(error.message(), over.to_string());
        Some((error.line(), over))
    }

    fn numbered(count: usize, line: impl Fn(usize) -> String) -> String {
        (0..count).map(|number| line(number) + "\n").collect()
    }

    #[test]
    fn flows_groups_and_meters_all_count() {
        let text = "actions=1\ngroup_id=1,type=all\nmeter=1,kbps,bands=type=drop,rate=1";
        assert_eq!(refusal([3, BYTES, 0], text), None);
        assert_eq!(
            refusal([2, BYTES, 0], text),
            Some((3, BudgetError::Entries))
        );
    }

    #[test]
    fn a_million_flows_that_each_name_two_ports_fit() {
        let text = "table=20,in_port=patch-int,dl_vlan=1,dl_dst=fa:16:3e:01:01:01,\
                    actions=pop_vlan,set_field:1001->tun_id,output:vxlan-c000020b";
        let mut budget = Budget::default();
        budget.add_flow(&text.parse().unwrap()).unwrap();
        budget.entries *= 1_000_000;
        budget.bytes *= 1_000_000;
        assert_eq!(budget.check(), Ok(()));
    }

    #[test]
    fn a_modify_that_multiplies_its_actions_is_refused() {
        let flows = numbered(100, |n| format!("reg0={n},actions=drop"));
        let modify = |outputs| format!("{flows}modify actions={}", "1,".repeat(outputs));
        let left = [ENTRIES, 50_000, COMPARISONS];
        assert_eq!(refusal(left, &modify(10)), None);
        assert_eq!(refusal(left, &modify(100)), Some((101, BudgetError::Bytes)));
    }

    #[test]
    fn loose_edits_of_a_few_shapes_cost_a_few_comparisons_each() {
        let flows = numbered(1000, |n| format!("cookie={n},ip,reg0={n},actions=drop"));
        let edits = numbered(1000, |n| match n % 3 {
            0 => format!("delete reg0={n}/0xffff"),
            1 => format!("delete cookie={n}/-1"),
            _ => format!("modify ip,reg0={n},actions=1"),
        });
        assert_eq!(refusal([ENTRIES, BYTES, 40_000], &(flows + &edits)), None);
    }

    #[test]
    fn edits_that_must_each_read_every_flow_are_refused_in_the_end() {
        let flows = numbered(100, |n| format!("reg0={n},actions=drop"));
        for edit in ["delete out_port=1\n", "delete group_id=1\n"] {
            let refused = refusal([ENTRIES, BYTES, 5000], &(flows.clone() + &edit.repeat(100)));
            assert!(matches!(refused, Some((_, BudgetError::Comparisons))));
        }
    }
}
