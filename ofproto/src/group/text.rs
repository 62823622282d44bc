//! Groups as text.

use std::fmt;
use std::str::FromStr;

use bytes::BytesMut;

use super::{ACTIONS_AT, Group, watch_place};
use crate::action::parse_bucket_actions;
use crate::field::Field;
use crate::field::write_port;
use crate::lex::{self, Pair, ParseError, parse_line};
use crate::message::{ALL_GROUPS, ANY_GROUP, Bucket, Entry, GroupType, GroupView};
use crate::port::{NamedPort, NoNames, PortNames, parse_port};
use crate::wire::MAX_BUNDLED_LEN;
use crate::{ActionsView, Port, PortNo};

const LAST_ID: u32 = 0xffff_ff00;
/// A group-mod's fixed part takes 16 bytes.
const MAX_BUCKETS_LEN: usize = MAX_BUNDLED_LEN - 16;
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
const SELECTION_METHODS: [&str; 2] = ["hash", "dp_hash"];
const BUCKET_COMMANDS: [&str; 3] = ["insert_bucket", "remove_bucket", "command_bucket_id"];

impl Group {
    /// Whether a line that starts with `key` is a group.
    pub(crate) fn starts_with_key(key: &str) -> bool {
        matches!(key, "group_id" | "type")
            || SELECTION_KEYS.contains(&key)
            || BUCKET_COMMANDS.contains(&key)
    }

    pub(crate) fn at_line(self, line: u32) -> Self {
        let line = Some(line);
        Self { line, ..self }
    }

    /// Reads a group's number, or `all`.
    pub(crate) fn parse_id(token: &str) -> Result<u32, ParseError> {
        match token {
            "all" => Ok(ALL_GROUPS),
            _ => group_number(token),
        }
    }

    pub(crate) fn parse(text: &str) -> Result<Self, ParseError> {
        let (head, mut rest) = split_at_bucket(text)?;
        let mut group = parse_head(head)?;
        let mut ports = Vec::new();
        while let Some(after_key) = rest.strip_prefix(BUCKET) {
            let bucket;
            (bucket, rest) = split_at_bucket(after_key)?;
            group.parse_bucket(bucket, &mut ports)?;
        }
        if group.kind == GroupType::Indirect && group.view().buckets().iter().count() != 1 {
            let message = "an `indirect` group needs exactly one bucket";
            return Err(ParseError::at(head, message));
        }
        group.ports = ports.into();
        Ok(group)
    }

    fn parse_bucket(&mut self, text: &str, ports: &mut Vec<NamedPort>) -> Result<(), ParseError> {
        let mut settings = Settings {
            weight: default_weight(self.kind),
            watch_port: PortNo::ANY.into(),
            watch_group: ANY_GROUP,
        };
        // Settings may stand anywhere among the actions.
        let mut items = Vec::new();
        for item in lex::pairs(text) {
            let item = item?;
            if matches!(&*item.key.to_ascii_lowercase(), "action" | "actions") {
                items.push(item.value);
            } else if !settings.take(item, self.kind)? {
                items.push(item.text);
            }
        }
        if items.is_empty() {
            return Err(ParseError::at(text, "this bucket has no actions")
                .with_help("`actions=drop` does nothing"));
        }
        if self.kind == GroupType::FastFailover && !settings.watches() {
            let message = "a bucket of an `ff` group needs a `watch_port` or a `watch_group`";
            return Err(ParseError::at(text, message));
        }

        let (start, mut actions, mut named) = (self.buckets.len(), BytesMut::new(), Vec::new());
        parse_bucket_actions(
            items.into_iter().flat_map(lex::pairs),
            &mut actions,
            &mut named,
        )?;
        let encoded = Bucket::new(ActionsView::trusted(&actions)).and_then(|bucket| {
            bucket
                .with_weight(settings.weight)
                .with_watch_port(settings.watch_port.number())
                .with_watch_group(settings.watch_group)
                .encode(&mut self.buckets)
        });
        if encoded.is_err() || self.buckets.len() > MAX_BUCKETS_LEN {
            let message = format!(
                "the group is too large for one OpenFlow message: its buckets pass {MAX_BUCKETS_LEN} bytes"
            );
            return Err(ParseError::at(text, message).with_help("move some to another group"));
        }

        if let Port::Name(name) = settings.watch_port {
            let place = watch_place(start);
            ports.push(NamedPort { place, name });
        }
        for mut port in named {
            port.place.offset += start + ACTIONS_AT;
            ports.push(port);
        }
        Ok(())
    }

    /// Prints its port numbers, as last linked, under these names.
    pub fn display_with<'a>(&'a self, names: &'a dyn PortNames) -> impl fmt::Display {
        Named(self.view(), names)
    }
}

fn group_number(token: &str) -> Result<u32, ParseError> {
    lex::number_up_to(token, "a group", LAST_ID.into()).map(|id| id as u32)
}

fn default_weight(kind: GroupType) -> u16 {
    (kind == GroupType::Select).into()
}

/// Splits before the first item that starts a bucket, or else at the end.
fn split_at_bucket(text: &str) -> Result<(&str, &str), ParseError> {
    let mut items = lex::pairs(text);
    while !items.rest().starts_with(BUCKET) && items.next().transpose()?.is_some() {}
    Ok(text.split_at(text.len() - items.rest().len()))
}

fn parse_head(text: &str) -> Result<Group, ParseError> {
    let (mut id, mut kind, mut method, mut fields) = (None, None, None, None);
    for item in lex::pairs(text) {
        let Pair { key, value, .. } = item?;
        match key {
            "group_id" => id = Some(group_number(value)?),
            "type" => {
                let unknown = || ParseError::unknown(value, "group type", TYPES.map(|row| row.0));
                kind = Some(
                    TYPES
                        .iter()
                        .find(|row| row.0 == value)
                        .ok_or_else(unknown)?
                        .1,
                );
            }
            "selection_method" if SELECTION_METHODS.contains(&value) => method = Some(value),
            "selection_method" => {
                return Err(ParseError::unknown(
                    value,
                    "selection method",
                    SELECTION_METHODS,
                ));
            }
            "selection_method_param" => _ = lex::number::<u64>(value, key)?,
            "fields" => {
                lex::pairs(value).try_for_each(|it| Field::parse(it?.key).map(drop))?;
                fields = Some(key);
            }
            _ if BUCKET_COMMANDS.contains(&key) => {
                let message = format!("OpenFlow 1.3 cannot carry `{key}`");
                return Err(ParseError::at(key, message)
                    .with_help("write the whole group, with all its buckets"));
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
    if let Some(key) = fields.filter(|_| method != Some("hash")) {
        return Err(ParseError::at(
            key,
            "`fields` needs `selection_method=hash`",
        ));
    }
    let missing = |key: &str, example: &str| {
        ParseError::at(text, format!("this group has no `{key}`")).with_help(format!(
            "add `{key}={example}` or the like before the buckets"
        ))
    };
    let mut group = Group::empty(
        id.ok_or_else(|| missing("group_id", "1"))?,
        kind.ok_or_else(|| missing("type", "all"))?,
    );
    group.lost_selection_method = method.is_some();
    Ok(group)
}

/// Everything in a bucket but its actions.
struct Settings {
    weight: u16,
    watch_port: Port,
    watch_group: u32,
}

impl Settings {
    fn watches(&self) -> bool {
        self.watch_port != PortNo::ANY.into() || self.watch_group != ANY_GROUP
    }

    /// Takes the item if it is a setting, and says whether it was.
    fn take(&mut self, item: Pair<'_>, kind: GroupType) -> Result<bool, ParseError> {
        let Pair { key, value, .. } = item;
        match &*key.to_ascii_lowercase() {
            "weight" => self.weight = lex::number(value, key)?,
            "watch_port" => self.watch_port = parse_port(value)?,
            "watch_group" => self.watch_group = group_number(value)?,
            // Dumps of other versions number the buckets. OpenFlow 1.3 has only their order.
            "bucket_id" => _ = lex::number::<u32>(value, key)?,
            _ => return Ok(false),
        }
        let watched = self.watch_port.number();
        let problem = if self.weight != 0 && kind != GroupType::Select {
            "a bucket can have a weight only in a `select` group"
        } else if self.watches() && !matches!(kind, GroupType::Select | GroupType::FastFailover) {
            "a bucket can watch only in a `select` or `ff` group"
        } else if watched.is_reserved() && !matches!(watched, PortNo::ANY | PortNo::CONTROLLER) {
            "this reserved port cannot be watched"
        } else {
            return Ok(true);
        };
        Err(ParseError::at(item.text, problem))
    }
}

impl FromStr for Group {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        parse_line(text, 1, Self::parse)
    }
}

struct Named<'a>(GroupView<'a>, &'a dyn PortNames);

impl fmt::Display for Named<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(group, names) = *self;
        write!(f, "group_id={},type=", group.id())?;
        match TYPES.iter().find(|row| row.1 == group.kind()) {
            Some((name, _)) => f.write_str(name)?,
            None => write!(f, "{}", u8::from(group.kind()))?,
        }
        for bucket in group.buckets() {
            write!(f, ",{BUCKET}")?;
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
}

/// One line, as `ovs-ofctl add-group` takes it.
impl fmt::Display for GroupView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Named(*self, &NoNames).fmt(f)
    }
}

/// Named ports are printed by name.
impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut copy = self.clone();
        let places = self.port_places();
        let names = self.ports.renumber_for_printing(&mut copy.buckets, places);
        copy.display_with(&names).fmt(f)
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Group({self})")
    }
}
