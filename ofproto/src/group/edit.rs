//! The `insert_bucket` and `remove_bucket` lines of a file, carried out as a switch would.

use std::collections::BTreeSet;
use std::ops::Range;

use super::text::{Head, parse_buckets, split_at_bucket};
use super::{Group, length};
use crate::lex::ParseError;
use crate::message::{BucketPosition, GroupType};
use crate::port::NamedPort;
use crate::table::TableLinks;

/// A line that changes some of a group's buckets.
pub(crate) struct BucketEdit<'t> {
    pub(crate) group: u32,
    position: BucketPosition,
    head: &'t str,
    buckets: &'t str,
    inserts: bool,
}

impl<'t> BucketEdit<'t> {
    pub(crate) fn parse(text: &'t str, inserts: bool) -> Result<Self, ParseError> {
        let (head, buckets) = split_at_bucket(text)?;
        let (group, position) = Head::parse(head)?.into_position(head)?;
        let position = match position {
            Some(BucketPosition::All) | None if inserts => {
                return Err(
                    ParseError::at(head, "this does not say where the buckets go")
                        .with_help("add `command_bucket_id=last`, or `first`, or a bucket's id"),
                );
            }
            position => position.unwrap_or(BucketPosition::All),
        };
        if !inserts && !buckets.is_empty() {
            return Err(ParseError::at(buckets, "`remove_bucket` takes no buckets"));
        }
        Ok(Self {
            group,
            position,
            head,
            buckets,
            inserts,
        })
    }

    /// Changes `group`, unless there is an error. Returns the new buckets, as a group.
    pub(crate) fn apply(&self, group: &mut Group) -> Result<Group, ParseError> {
        if group.kind == GroupType::Indirect {
            let message = "an `indirect` group needs exactly one bucket";
            return Err(ParseError::at(self.head, message));
        }
        let mut added = Group::empty(group.id, group.kind);
        // ovs-ofctl does not know the group's type here, so it gives no weight unless told to.
        parse_buckets(&mut added, self.buckets, 0)?;
        let ids: Vec<Option<u32>> = group.view().numbered_buckets().map(|it| it.id()).collect();
        let taken: BTreeSet<Option<u32>> = ids.iter().copied().collect();
        if added
            .view()
            .buckets()
            .iter()
            .any(|it| taken.contains(&it.id()))
        {
            let message = "the group already has a bucket with this `bucket_id`";
            return Err(ParseError::at(self.buckets, message).with_help("choose another id"));
        }
        let chosen = match self.position {
            BucketPosition::First => 0..ids.len().min((!self.inserts).into()),
            BucketPosition::Last => ids.len().saturating_sub(1)..ids.len(),
            BucketPosition::Id(id) => match ids.iter().position(|it| *it == Some(id)) {
                Some(index) => index..index + 1,
                None => {
                    return Err(ParseError::at(
                        self.head,
                        format!("the group has no bucket {id}"),
                    ));
                }
            },
            _ => 0..ids.len(),
        };
        let offset = |index: usize| group.view().buckets().iter().take(index).map(length).sum();
        let start = offset(if self.inserts {
            chosen.end
        } else {
            chosen.start
        });
        let end = offset(chosen.end);
        group.set_ids(ids);
        group.splice(start..end, &added);
        Ok(added)
    }
}

impl Group {
    /// Puts the buckets of `other` in place of these bytes.
    fn splice(&mut self, range: Range<usize>, other: &Self) {
        let moved = |offset: usize| match offset {
            _ if offset < range.start => Some(offset),
            _ => Some(offset.checked_sub(range.end)? + range.start + other.buckets.len()),
        };
        let at = |port: &NamedPort, offset: usize| {
            let mut port = port.clone();
            port.place.offset = offset;
            port
        };
        let kept = (self.ports.iter()).filter_map(|it| Some(at(it, moved(it.place.offset)?)));
        let new = (other.ports.iter()).map(|it| at(it, range.start + it.place.offset));
        self.ports = kept.chain(new).collect::<Vec<NamedPort>>().into();

        let kept = (self.named_tables().into_iter()).filter_map(|(at, it)| Some((moved(at)?, it)));
        let new = (other.named_tables().into_iter()).map(|(at, it)| (range.start + at, it));
        let tables: Vec<_> = kept.chain(new).collect();
        let parts = [
            &self.buckets[..range.start],
            &other.buckets,
            &self.buckets[range.end..],
        ];
        self.buckets = parts.concat()[..].into();
        self.lacks_table = !tables.is_empty();
        self.tables = match tables.is_empty() {
            true => TableLinks::default(),
            false => TableLinks::new(tables, &self.table_places()),
        };
        self.has_ids = true;
        self.settle_ids();
    }
}
