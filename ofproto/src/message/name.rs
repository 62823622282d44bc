//! The names that `ovs-ofctl` gives to messages, with or without a variant here.

use super::codes::{self, ASYNC_PROPERTIES, BUNDLE_ADD};
use super::layout::Code::{self, Extension, Standard};
use super::{Message, NICIRA, ONF, ReplyBody, RequestBody, kind};
use crate::version::Dialect;
use crate::wire::Reader;

const OPENFLOW_1_0: u8 = 1;
const OPENFLOW_1_4: u8 = 5;
const UNKNOWN: &str = "OFPT_UNKNOWN";

pub(super) fn of_bytes(version: u8, kind: u8, body: &[u8]) -> &'static str {
    let kind = match (version, kind) {
        // Later versions put the group and table mods among these.
        (OPENFLOW_1_0, 15) => 16,
        (OPENFLOW_1_0, 16..=21) => kind + 2,
        (OPENFLOW_1_0, 22..) => return UNKNOWN,
        (OPENFLOW_1_4.., 30) => return "OFPT_ROLE_STATUS",
        (OPENFLOW_1_4.., 31) => return "OFPT_TABLE_STATUS",
        (OPENFLOW_1_4.., 32) => return "OFPT_REQUESTFORWARD",
        (OPENFLOW_1_4.., 33) => return "OFPT_BUNDLE_CONTROL",
        (OPENFLOW_1_4.., 34) => return "OFPT_BUNDLE_ADD_MESSAGE",
        _ => kind,
    };
    let dialect = match version {
        OPENFLOW_1_0 => Dialect::V1_0,
        _ => Dialect::V1_3,
    };
    let body = &mut Reader::in_dialect(body, dialect);
    let part = |body: &mut Reader<'_>| codes::read_part_header(body).map(|(code, _)| code);
    let name = match kind {
        kind::MULTIPART_REQUEST => part(body).map(of_request),
        kind::MULTIPART_REPLY => part(body).map(of_reply),
        _ => Code::read(kind.into(), kind::EXPERIMENTER.into(), body).map(of_message),
    };
    name.unwrap_or(UNKNOWN)
}

pub(super) fn of_message(code: Code) -> &'static str {
    Message::listed_name(code).unwrap_or(match code {
        Standard(0) => "OFPT_HELLO",
        Standard(1) => "OFPT_ERROR",
        ASYNC_PROPERTIES => "OFPT_GET_ASYNC_REPLY",
        BUNDLE_ADD => "ONFT_BUNDLE_ADD_MESSAGE",
        Extension(ONF, 2350) => "ONFT_REQUESTFORWARD",
        Extension(NICIRA, 10) => "NXT_ROLE_REQUEST",
        Extension(NICIRA, 11) => "NXT_ROLE_REPLY",
        Extension(NICIRA, 13) => "NXT_FLOW_MOD",
        Extension(NICIRA, 14) => "NXT_FLOW_REMOVED",
        Extension(NICIRA, 17) => "NXT_PACKET_IN",
        Extension(NICIRA, 18) => "NXT_FLOW_AGE",
        Extension(NICIRA, 19) => "NXT_SET_ASYNC_CONFIG",
        Extension(NICIRA, 21) => "NXT_FLOW_MONITOR_CANCEL",
        Extension(NICIRA, 22) => "NXT_FLOW_MONITOR_PAUSED",
        Extension(NICIRA, 23) => "NXT_FLOW_MONITOR_RESUMED",
        Extension(NICIRA, 31) => "NXT_GROUP_MOD",
        Standard(_) => UNKNOWN,
        Extension(..) => "OFPT_EXPERIMENTER",
    })
}

macro_rules! part_names {
    ($function:ident, $body:ident, $suffix:literal) => {
        pub(super) fn $function(code: Code) -> &'static str {
            $body::listed_name(code).unwrap_or(match code {
                Standard(14) => concat!("OFPST_TABLE_DESC", $suffix),
                Standard(15) => concat!("OFPST_QUEUE_DESC", $suffix),
                Standard(16) => concat!("OFPST_FLOW_MONITOR", $suffix),
                Standard(_) => concat!("OFPST_UNKNOWN", $suffix),
                Extension(NICIRA, 0) => concat!("NXST_FLOW", $suffix),
                Extension(NICIRA, 1) => concat!("NXST_AGGREGATE", $suffix),
                Extension(NICIRA, 2) => concat!("NXST_FLOW_MONITOR", $suffix),
                Extension(NICIRA, 3) => concat!("NXST_IPFIX_BRIDGE", $suffix),
                Extension(NICIRA, 4) => concat!("NXST_IPFIX_FLOW", $suffix),
                Extension(..) => concat!("OFPST_EXPERIMENTER", $suffix),
            })
        }
    };
}

part_names!(of_request, RequestBody, " request");
part_names!(of_reply, ReplyBody, " reply");
