//! Groups as text.

use std::fmt;
use std::str::FromStr;

use bytes::BytesMut;

use super::Group;
use super::draft::{
    BucketSettings, BucketWriter, DP_HASH, HASH, LAST_ID, check_bucket_count, default_weight,
    hashed_field, put_hashed_field,
};
use crate::action::parse_bucket_actions;
use crate::field::{Field, parse_value, write_port};
use crate::lex::{self, Pair, ParseError, parse_line};
use crate::message::{
    ALL_GROUPS, ANY_GROUP, BucketPosition, GroupType, GroupView, Selection, Text,
};
use crate::port::{NoNames, PortNames, parse_port};
use crate::{ActionsView, MatchView, PortNo};

const BUCKET: &str = "bucket=";
/// The first name of each type is the one printed.
const TYPES: [(&str, GroupType); 5] = [
    ("all", GroupType::All),
    ("select", GroupType::Select),
    ("indirect", GroupType::Indirect),
    ("ff", GroupType::FastFailover),
    ("fast_failover", GroupType::FastFailover),
];
const SELECTION_KEYS: [&str; 3] = ["selection_method", "selection_method_param", "fields"];
const SELECTION_METHODS: [&str; 2] = [HASH, DP_HASH];
const POSITION: &str = "command_bucket_id";

/// Whether a line that starts with `key` is a group.
pub(crate) fn starts_with_key(key: &str) -> bool {
    matches!(key, "group_id" | "type") || SELECTION_KEYS.contains(&key) || key == POSITION
}

/// Reads a group's number, or `all`.
pub(crate) fn parse_id(token: &str) -> Result<u32, ParseError> {
    match token {
        "all" => Ok(ALL_GROUPS),
        _ => group_number(token),
    }
}

pub(crate) fn parse(text: &str) -> Result<Group, ParseError> {
    let (head, buckets) = split_at_bucket(text)?;
    let mut group = Head::parse(head)?.into_group(head)?;
    let weight = default_weight(group.kind);
    parse_buckets(&mut group, buckets, weight)?;
    group.settle_ids();
    check_bucket_count(&group).map_err(|why| why.at(head))?;
    Ok(group)
}

/// Gives an empty group its buckets. Those that state no weight get this one.
pub(super) fn parse_buckets(
    group: &mut Group,
    mut rest: &str,
    weight: u16,
) -> Result<(), ParseError> {
    let kind = group.kind;
    let mut buckets = BucketWriter::new(group, weight);
    while let Some(after_key) = rest.strip_prefix(BUCKET) {
        let bucket;
        (bucket, rest) = split_at_bucket(after_key)?;
        parse_bucket(bucket, kind, &mut buckets)?;
    }
    buckets.finish();
    Ok(())
}

fn parse_bucket(
    text: &str,
    kind: GroupType,
    buckets: &mut BucketWriter<'_>,
) -> Result<(), ParseError> {
    let mut settings = BucketSettings::default();
    // Settings may stand anywhere among the actions.
    let mut items = Vec::new();
    for item in lex::pairs(text) {
        let item = item?;
        if matches!(&*item.key.to_ascii_lowercase(), "action" | "actions") {
            items.push(item.value);
        } else if take_setting(item, &mut settings)? {
            settings.check(kind).map_err(|why| why.at(item.text))?;
        } else {
            items.push(item.text);
        }
    }
    if items.is_empty() {
        return Err(ParseError::at(text, "this bucket has no actions")
            .with_help("`actions=drop` does nothing"));
    }
    settings.check_complete(kind).map_err(|why| why.at(text))?;
    // Such files have always loaded, so a repeated id gives way to a free one.
    settings.id.take_if(|id| buckets.has_id(*id));

    let (mut actions, mut named) = (BytesMut::new(), Vec::new());
    parse_bucket_actions(
        items.into_iter().flat_map(lex::pairs),
        &mut actions,
        &mut named,
    )?;
    buckets
        .push(settings, ActionsView::trusted(&actions), named)
        .map_err(|why| why.at(text))
}

/// Takes the item if it is a setting, and says whether it was.
fn take_setting(item: Pair<'_>, settings: &mut BucketSettings) -> Result<bool, ParseError> {
    let Pair { key, value, .. } = item;
    match &*key.to_ascii_lowercase() {
        "weight" => settings.weight = Some(lex::number(value, key)?),
        "watch_port" => settings.watch_port = parse_port(value)?,
        "watch_group" => settings.watch_group = Some(group_number(value)?),
        "bucket_id" => settings.id = Some(lex::number(value, key)?).filter(|&id| id <= LAST_ID),
        _ => return Ok(false),
    }
    Ok(true)
}

fn group_number(token: &str) -> Result<u32, ParseError> {
    lex::number_up_to(token, "a group", LAST_ID.into()).map(|id| id as u32)
}

/// Splits before the first item that starts a bucket, or else at the end.
pub(super) fn split_at_bucket(text: &str) -> Result<(&str, &str), ParseError> {
    let mut items = lex::pairs(text);
    while !items.rest().starts_with(BUCKET) && items.next().transpose()?.is_some() {}
    Ok(text.split_at(text.len() - items.rest().len()))
}

/// What comes before a group's buckets.
#[derive(Default)]
pub(super) struct Head<'t> {
    id: Option<u32>,
    kind: Option<GroupType>,
    method: Option<&'t str>,
    parameter: u64,
    /// The item, and the fields that it lists.
    fields: Option<(&'t str, Vec<u8>)>,
    position: Option<(&'t str, BucketPosition)>,
}

impl<'t> Head<'t> {
    pub(super) fn parse(text: &'t str) -> Result<Self, ParseError> {
        let mut head = Self::default();
        for item in lex::pairs(text) {
            let Pair { key, value, .. } = item?;
            match key {
                "group_id" => head.id = Some(group_number(value)?),
                "type" => {
                    let unknown =
                        || ParseError::unknown(value, "group type", TYPES.map(|row| row.0));
                    head.kind = Some(lex::look_up(&TYPES, value).ok_or_else(unknown)?);
                }
                "selection_method" if SELECTION_METHODS.contains(&value) => {
                    head.method = Some(value)
                }
                "selection_method" => {
                    return Err(ParseError::unknown(
                        value,
                        "selection method",
                        SELECTION_METHODS,
                    ));
                }
                "selection_method_param" => head.parameter = lex::number(value, key)?,
                "fields" => {
                    let (_, fields) = head.fields.get_or_insert((key, Vec::new()));
                    lex::pairs(value).try_for_each(|item| parse_hashed_field(item?, fields))?;
                }
                POSITION => {
                    let id = || lex::number(value, key).map(BucketPosition::Id);
                    let position =
                        lex::look_up(&BucketPosition::NAMED, value).map_or_else(id, Ok)?;
                    head.position = Some((key, position));
                }
                "bucket" => return Err(ParseError::at(key, "expected `=` after `bucket`")),
                _ => {
                    let known = ["group_id", "type", "bucket"]
                        .into_iter()
                        .chain(SELECTION_KEYS);
                    return Err(ParseError::unknown(key, "group keyword", known));
                }
            }
        }
        Ok(head)
    }

    fn into_group(self, text: &str) -> Result<Group, ParseError> {
        if let Some((key, _)) = self.position {
            return Err(ParseError::at(key, format!("`{key}` has no meaning here"))
                .with_help("only a file's `insert_bucket` or `remove_bucket` line has one"));
        }
        if let Some((key, _)) = &self.fields
            && self.method != Some(HASH)
        {
            return Err(ParseError::at(
                key,
                "`fields` needs `selection_method=hash`",
            ));
        }
        let mut group = Group::empty(
            self.id.ok_or_else(|| missing(text, "group_id", "1"))?,
            self.kind.ok_or_else(|| missing(text, "type", "all"))?,
        );
        group.lost_selection_method = self.method.is_some();
        // It means nothing in another type of group, where the switch would refuse it.
        let method = self.method.filter(|_| group.kind == GroupType::Select);
        let fields = MatchView::from_checked(self.fields.as_ref().map_or(&[], |it| &it.1));
        let selection = method
            .and_then(Text::new)
            .map(|it| Selection::new(it, self.parameter, fields));
        (group.set_selection(selection))
            .map_err(|error| ParseError::at(text, error.to_string()))?;
        Ok(group)
    }

    /// The group and the bucket that a line for buckets names.
    pub(super) fn into_position(
        self,
        text: &str,
    ) -> Result<(u32, Option<BucketPosition>), ParseError> {
        if self.kind.is_some() || self.method.is_some() || self.fields.is_some() {
            return Err(ParseError::at(text, "this line changes only buckets")
                .with_help("the type and the selection method go on the group's own line"));
        }
        let id = self.id.ok_or_else(|| missing(text, "group_id", "1"))?;
        Ok((id, self.position.map(|(_, position)| position)))
    }
}

fn missing(text: &str, key: &str, example: &str) -> ParseError {
    ParseError::at(text, format!("this group has no `{key}`")).with_help(format!(
        "add `{key}={example}` or the like before the buckets"
    ))
}

/// Adds a field to hash, whose value is the mask of the bits that count.
fn parse_hashed_field(item: Pair<'_>, fields: &mut Vec<u8>) -> Result<(), ParseError> {
    let field = hashed_field(Field::parse(item.key)?);
    let mask = match item.value {
        "" => vec![0xff; field.bytes()],
        value => parse_value(field, value)?.value.to_vec(),
    };
    put_hashed_field(field, &mask, fields);
    Ok(())
}

impl FromStr for Group {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        parse_line(text, 1, parse)
    }
}

/// Writes the group as one line that `ovs-ofctl add-group` reads.
pub(super) fn write_group(
    f: &mut fmt::Formatter<'_>,
    group: GroupView<'_>,
    names: &dyn PortNames,
) -> fmt::Result {
    write!(f, "group_id={},type=", group.id())?;
    match TYPES.iter().find(|row| row.1 == group.kind()) {
        Some((name, _)) => f.write_str(name)?,
        None => write!(f, "{}", u8::from(group.kind()))?,
    }
    if let Some(selection) = group.selection() {
        write!(f, ",{selection}")?;
    }
    let shows_ids = group.has_own_ids();
    for bucket in group.numbered_buckets() {
        write!(f, ",{BUCKET}")?;
        if let Some(id) = bucket.id().filter(|_| shows_ids) {
            write!(f, "bucket_id:{id},")?;
        }
        if bucket.weight() != default_weight(group.kind()) {
            write!(f, "weight:{},", bucket.weight())?;
        }
        if bucket.watch_port() != PortNo::ANY {
            f.write_str("watch_port:")?;
            write_port(f, bucket.watch_port(), names)?;
            f.write_str(",")?;
        }
        if bucket.watch_group() != ANY_GROUP {
            write!(f, "watch_group:{},", bucket.watch_group())?;
        }
        f.write_str("actions=")?;
        bucket.actions().write(f, names)?;
    }
    Ok(())
}

/// One line, as `ovs-ofctl add-group` takes it.
impl fmt::Display for GroupView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_group(f, *self, &NoNames)
    }
}

crate::lex::debug_as!(Group, "Group({})");
