//! The lines that `ovs-ofctl` prints around the contents of a dump.

/// The first words of the header lines of `ovs-ofctl`'s dumps.
const DUMP_HEADERS: [&str; 6] = [
    "OFPST_FLOW",
    "NXST_FLOW",
    "OFPST_GROUP_DESC",
    "NXST_GROUP_DESC",
    "OFPST_METER_CONFIG",
    "NXT_TLV_TABLE_REPLY",
];
/// How the lines above the table in `dump-tlv-map` begin.
const TLV_CAPTIONS: [&[&str]; 5] = [
    &["max", "option", "space="],
    &["allocated", "option", "space="],
    &["mapping", "table:"],
    &["class", "type"],
    &["------"],
];
/// Whether `text` is one of the lines that a dump prints around its contents.
pub(super) fn is_dump_caption(text: &str) -> bool {
    if DUMP_HEADERS.iter().any(|start| text.starts_with(start)) {
        // Anything else after the header is an entry, which must not be dropped unseen.
        let rest = text.split_once("):").map(|(_, rest)| rest.trim_start());
        return matches!(rest, Some("" | "flags=[more]"));
    }
    let starts_with = |words: &&[&str]| {
        let skip = |rest, word| Some(str::strip_prefix(rest, word)?.trim_start());
        words.iter().copied().try_fold(text, skip).is_some()
    };
    TLV_CAPTIONS.iter().any(starts_with) && !text.contains("action")
}

/// Whether `text` is a flow that `ovs-appctl bridge/dump-flows` shows and OpenFlow hides: one in the
/// switch's own table, or one of in-band control, whose priority is above all others.
pub(super) fn is_hidden_flow(text: &str) -> bool {
    if !text.starts_with("table_id=") && !text.starts_with("duration=") {
        return false;
    }
    let head = text.split_once("actions=").map_or("", |(head, _)| head);
    head.split([',', ' '])
        .any(|item| match item.split_once('=') {
            Some(("table_id", table)) => table == "254",
            Some(("priority", number)) => {
                number.parse::<u32>().is_ok_and(|it| it > u16::MAX.into())
            }
            _ => false,
        })
}
