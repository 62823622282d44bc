//! Spellings from OpenFlow 1.0 and 1.1, which the switch dumps as other actions.

use super::prelude::*;
use super::set_field::VLAN_PRESENT;
use super::{Load, PopVlan, PushVlan, SetField, Value};
use crate::field::{
    ETH_DST, ETH_SRC, IP_DSCP, IP_DST, IP_ECN, IP_SRC, MPLS_LABEL, MPLS_TC, NW_TOS, TUN_ID,
    TypedField, VLAN_PCP, VLAN_TCI, VLAN_VID, parse_number,
};

pub(super) const SYNTAX: &[Syntax] = &[
    ("mod_dl_src", |p, item| set(p, item, ETH_SRC)),
    ("mod_dl_dst", |p, item| set(p, item, ETH_DST)),
    ("mod_nw_src", |p, item| set(p, item, IP_SRC)),
    ("mod_nw_dst", |p, item| set(p, item, IP_DST)),
    ("mod_nw_ecn", |p, item| set(p, item, IP_ECN)),
    ("mod_nw_tos", set_tos),
    ("set_tunnel", |p, item| set(p, item, TUN_ID)),
    ("set_tunnel64", |p, item| set(p, item, TUN_ID)),
    ("set_mpls_label", |p, item| set(p, item, MPLS_LABEL)),
    ("set_mpls_tc", |p, item| set(p, item, MPLS_TC)),
    ("set_vlan_vid", set_vid),
    ("set_vlan_pcp", |p, item| set(p, item, VLAN_PCP)),
    ("mod_vlan_vid", |p, item| {
        ensure_tag(p, item).and_then(|()| set_vid(p, item))
    }),
    ("mod_vlan_pcp", |p, item| {
        ensure_tag(p, item).and_then(|()| set(p, item, VLAN_PCP))
    }),
    ("strip_vlan", strip_vlan),
];

fn value_of(item: &Pair<'_>, field: Field) -> Parsed<u128> {
    let parsed = parse_number(field, item.value.trim_ascii())?;
    if parsed.mask != field.exact_mask() {
        let message = format!("`{}` takes no mask", item.key);
        return Err(ParseError::at(item.value, message).with_help("use `set_field`"));
    }
    Ok(parsed.value)
}

fn set<T>(parser: &mut Parser<'_>, item: &Pair<'_>, field: TypedField<T>) -> Parsed {
    let value = Value::from(value_of(item, *field)?);
    parser.emit(item, SetField::untyped(*field, value))
}

fn set_tos(parser: &mut Parser<'_>, item: &Pair<'_>) -> Parsed {
    let dscp = value_of(item, *NW_TOS)? >> 2;
    parser.emit(item, SetField::untyped(*IP_DSCP, dscp.into()))
}

fn set_vid(parser: &mut Parser<'_>, item: &Pair<'_>) -> Parsed {
    let id = lex::number_up_to(item.value.trim_ascii(), "a VLAN id", 0xfff)?;
    parser.emit(item, SetField::new(VLAN_VID, id as u16 | VLAN_PRESENT))
}

/// In OpenFlow 1.0, writing to a tag adds one where there is none.
fn ensure_tag(parser: &mut Parser<'_>, item: &Pair<'_>) -> Parsed {
    if parser.context.knows(Prerequisite::Vlan) {
        return Ok(());
    }
    parser.emit(item, PushVlan::new(PushVlan::CUSTOMER))
}

/// OpenFlow 1.0 strips a tag that may not be there, which `pop_vlan` cannot. Clearing `vlan_tci`
/// does the same.
fn strip_vlan(parser: &mut Parser<'_>, item: &Pair<'_>) -> Parsed {
    syntax::flag(item)?;
    match PopVlan.check(&mut parser.context.clone()) {
        Ok(()) => parser.emit(item, PopVlan),
        Err(_) => parser.emit(item, Load::new(VLAN_TCI, 0)),
    }
}
