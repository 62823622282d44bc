//! Building a group from typed parts.

use super::draft::{
    BucketWriter, DP_HASH, HASH, LAST_ID, check_bucket_count, default_weight, hashed_field,
    put_hashed_field,
};
use super::{BucketBuilder, Group};
use crate::field::{Field, FieldValue, TypedField, to_number, trim_zeros};
use crate::matching::{CANNOT_BE_MASKED, OUT_OF_RANGE};
use crate::message::{GroupType, Selection, Text};
use crate::{BuildError, MatchView};

/// Builds a [`Group`]. [`GroupBuilder::build`] reports the first fault.
///
/// ```
/// use ofproto::{BucketBuilder, Group, Port};
///
/// let group = Group::select(7)
///     .bucket(BucketBuilder::new().weight(2).output(Port::named("a")))
///     .bucket(BucketBuilder::new().output(Port::named("b")))
///     .build()?;
/// assert_eq!(group, "group_id=7,type=select,bucket=weight:2,output:a,bucket=output:b".parse()?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct GroupBuilder {
    id: u32,
    kind: GroupType,
    buckets: Vec<BucketBuilder>,
    method: Option<&'static str>,
    parameter: u64,
    /// The fields to hash, in their wire form.
    fields: Vec<u8>,
    error: Option<BuildError>,
}

impl GroupBuilder {
    pub(super) fn new(id: u32, kind: GroupType) -> Self {
        Self {
            id,
            kind,
            buckets: Vec::new(),
            method: None,
            parameter: 0,
            fields: Vec::new(),
            error: None,
        }
    }

    /// Adds a bucket.
    pub fn bucket(mut self, bucket: BucketBuilder) -> Self {
        self.buckets.push(bucket);
        self
    }

    /// Adds each of these buckets.
    pub fn buckets(mut self, buckets: impl IntoIterator<Item = BucketBuilder>) -> Self {
        self.buckets.extend(buckets);
        self
    }

    /// Picks buckets with `selection_method=hash`, which needs OpenFlow 1.5.
    pub fn hash(mut self) -> Self {
        self.method = Some(HASH);
        self
    }

    /// Picks buckets with `selection_method=dp_hash`, which needs OpenFlow 1.5.
    pub fn dp_hash(mut self) -> Self {
        self.method = Some(DP_HASH);
        self
    }

    /// Sets `selection_method_param`, which for `hash` is the basis.
    pub fn selection_param(mut self, parameter: u64) -> Self {
        self.parameter = parameter;
        self
    }

    /// Adds a field to the hash. It implies [`hash`](Self::hash).
    pub fn hash_field(self, field: impl Into<Field>) -> Self {
        let field = hashed_field(field.into());
        self.hash_bits(field, &vec![0xff; field.bytes()])
    }

    /// As [`hash_field`](Self::hash_field), for the bits that are set in `mask`.
    pub fn hash_field_masked<T: FieldValue>(mut self, field: TypedField<T>, mask: T) -> Self {
        let field = field.field();
        let mask = mask.to_bytes(field);
        if let Err(error) = check_hash_mask(field, &mask) {
            self.error.get_or_insert(error);
            return self;
        }
        // A `tun_metadata` mask may come shorter than its field.
        let mask = trim_zeros(&mask);
        let mut padded = vec![0; field.bytes() - mask.len()];
        padded.extend_from_slice(mask);
        self.hash_bits(field, &padded)
    }

    fn hash_bits(mut self, field: Field, mask: &[u8]) -> Self {
        self.method.get_or_insert(HASH);
        put_hashed_field(field, mask, &mut self.fields);
        self
    }

    fn selection(&self) -> Result<Option<Selection<'_>>, BuildError> {
        let (problem, fix) = if self.method.is_some() && self.kind != GroupType::Select {
            (
                "only a `select` group has a selection method",
                "remove it, or start with `Group::select`",
            )
        } else if self.method.is_none() && self.parameter != 0 {
            (
                "`selection_param` needs a selection method",
                "add `hash` or `dp_hash`",
            )
        } else if self.method != Some(HASH) && !self.fields.is_empty() {
            (
                "`dp_hash` takes no fields",
                "remove the fields, or use `hash`",
            )
        } else {
            let fields = MatchView::from_checked(&self.fields);
            let method = self.method.and_then(Text::new);
            return Ok(method.map(|method| Selection::new(method, self.parameter, fields)));
        };
        Err(BuildError::new(problem, fix))
    }

    /// Makes the group.
    ///
    /// # Errors
    ///
    /// The first thing that the switch would refuse: a reserved or repeated id, a setting or a
    /// number of buckets that does not suit the group's type, an action out of place, or a bucket
    /// too large for a message.
    pub fn build(self) -> Result<Group, BuildError> {
        if let Some(error) = self.error {
            return Err(error);
        }
        check_id("group", self.id)?;
        let mut group = Group::empty(self.id, self.kind);
        group
            .set_selection(self.selection()?)
            .map_err(|error| BuildError::new(error.to_string(), "hash fewer fields"))?;
        group.lost_selection_method = self.method.is_some();

        let mut writer = BucketWriter::new(&mut group, default_weight(self.kind));
        for bucket in self.buckets {
            bucket.write(self.kind, &mut writer)?;
        }
        writer.finish();
        group.settle_ids();
        check_bucket_count(&group)?;
        Ok(group)
    }
}

/// Refuses a reserved number. `what` is "group" or "bucket".
pub(super) fn check_id(what: &str, id: u32) -> Result<(), BuildError> {
    if id > LAST_ID {
        return Err(BuildError::new(
            format!("{what} {id} is out of range"),
            format!("{what}s are numbered from 0 to {LAST_ID}"),
        ));
    }
    Ok(())
}

fn check_hash_mask(field: Field, mask: &[u8]) -> Result<(), BuildError> {
    let out_of_range = |fix: String| BuildError::about(field, OUT_OF_RANGE, fix);
    let length = trim_zeros(mask).len();
    if !field.is_maskable() {
        Err(BuildError::about(
            field,
            CANNOT_BE_MASKED,
            "use `hash_field`",
        ))
    } else if length == 0 {
        let fix = "set the bits to hash, or leave the field out";
        Err(BuildError::about(field, "has an empty mask", fix))
    } else if length > field.bytes() {
        Err(out_of_range(format!("it holds {} bytes", field.bytes())))
    } else {
        field.check_value(to_number(mask)).map_err(out_of_range)
    }
}
