//! Actions on VLAN tags, MPLS labels and TTLs.

use super::prelude::*;
use crate::field::eth_type::{MPLS, MPLS_MULTICAST};

number_action! {
    /// `push_vlan:ETHERTYPE`: adds an outer VLAN tag.
    PushVlan(
        /// [`PushVlan::CUSTOMER`] or [`PushVlan::SERVICE`].
        ethertype: u16
    ) = ["push_vlan"], "{:#06x}", Form::standard(17, 8), role Deferrable, {
        fn check(&self, context: &mut Context) -> Checked {
            let ethertype = self.ethertype;
            ensure!(
                matches!(ethertype, Self::CUSTOMER | Self::SERVICE),
                "{ethertype:#06x} is not the Ethertype of a VLAN tag",
                "use 0x8100 or 0x88a8"
            );
            ensure!(
                !context.has_inner_vlan,
                "this would be a third VLAN tag",
                "Open vSwitch handles two; pop one first"
            );
            context.has_inner_vlan = context.layers.is_some_and(|layers| layers.has_vlan);
            context.change(|layers| layers.has_vlan = true);
            Ok(())
        }
    }
}

impl PushVlan {
    /// The Ethertype of an ordinary 802.1Q tag.
    pub const CUSTOMER: u16 = 0x8100;
    /// The Ethertype of an 802.1ad service tag.
    pub const SERVICE: u16 = 0x88a8;
}

plain_action! {
    /// `pop_vlan`: removes the outer VLAN tag.
    PopVlan = "pop_vlan", Form::standard(18, 8), role Deferrable, {
        fn check(&self, context: &mut Context) -> Checked {
            // Unlike a write to the tag, this needs no Ethernet header.
            ensure!(
                context.layers.is_some_and(|layers| layers.has_vlan)
                    || context.expect("pop_vlan", Prerequisite::Vlan).is_ok(),
                "`pop_vlan` needs a packet that is known to have a VLAN tag",
                "match one, as `vlan_tci=0x1000/0x1000` does, or use `strip_vlan`"
            );
            let has_inner_vlan = std::mem::take(&mut context.has_inner_vlan);
            context.change(|layers| layers.has_vlan = has_inner_vlan);
            Ok(())
        }
    }
}

number_action! {
    /// `push_mpls:ETHERTYPE`: adds an outer MPLS label.
    PushMpls(
        /// The packet's new Ethertype: 0x8847 or 0x8848.
        ethertype: u16
    ) = ["push_mpls"], "{:#06x}", Form::standard(19, 8), role Deferrable, {
        fn check(&self, context: &mut Context) -> Checked {
            let ethertype = self.ethertype;
            ensure!(
                matches!(ethertype, MPLS | MPLS_MULTICAST),
                "{ethertype:#06x} is not an Ethertype of MPLS",
                "use 0x8847 or 0x8848"
            );
            context.expect("push_mpls", Prerequisite::Ethernet)?;
            // In the action set the packet need not be Ethernet, and then its type stays.
            if context.knows(Prerequisite::Ethernet) {
                context.change(|layers| {
                    layers.eth_type = ethertype;
                    layers.ip_proto = 0;
                });
            }
            Ok(())
        }
    }
}

number_action! {
    /// `pop_mpls:ETHERTYPE`: removes the outer MPLS label.
    PopMpls(
        /// The Ethertype of what the label held.
        ethertype: u16
    ) = ["pop_mpls"], "{:#06x}", Form::standard(20, 8), role Deferrable, {
        fn check(&self, context: &mut Context) -> Checked {
            context.expect("pop_mpls", Prerequisite::Ethernet)?;
            context.expect("pop_mpls", Prerequisite::Mpls)?;
            if context.knows(Prerequisite::Ethernet) {
                context.change(|layers| layers.eth_type = self.ethertype);
            }
            Ok(())
        }
    }
}

number_action! {
    /// `set_mpls_ttl(TTL)`: sets the TTL of the outer MPLS label.
    SetMplsTtl(
        /// The new TTL.
        ttl: u8
    ) = ["set_mpls_ttl"], "{}", Form::standard(15, 8), role Deferrable, needs Mpls
}

plain_action! {
    /// `dec_mpls_ttl`: lowers the TTL of the outer MPLS label, and stops if it runs out.
    DecMplsTtl = "dec_mpls_ttl", Form::standard(16, 8), role Deferrable, needs Mpls
}

number_action! {
    /// `mod_nw_ttl:TTL`: sets the IPv4 TTL or the IPv6 hop limit.
    SetTtl(
        /// The new TTL.
        ttl: u8
    ) = ["mod_nw_ttl", "set_nw_ttl"], "{}", Form::standard(23, 8), role Deferrable, needs Ip
}

/// `dec_ttl`: lowers the IP TTL. If it runs out, stops and tells the controllers whose id is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DecTtl;

impl Kind<'_> for DecTtl {
    const FORMS: &'static [Form] = &[Form::standard(24, 8)];
    const ROLE: Role = Role::Deferrable;
    const SYNTAX: &'static [Syntax] = &[("dec_ttl", |parser, item| {
        let ids = item.value.split([',', ' ']).filter(|id| !id.is_empty());
        let ids = ids.map(|id| syntax::decimal(id, "a controller id"));
        match &ids.collect::<Parsed<Vec<u16>>>()?[..] {
            [] => parser.emit(item, Self),
            ids => parser.emit(item, DecTtlNotify::new(ids)),
        }
    })];

    fn decode(_: Form, _: &mut Decoder<'_, '_>) -> Decoded<Self> {
        Ok(Self)
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        out.record(Self::FORMS[0], |_| Ok(()))
    }

    fn print(&self, f: &mut Formatter<'_>, _: &dyn PortNames) -> fmt::Result {
        f.write_str("dec_ttl")
    }

    fn check(&self, context: &mut Context) -> Checked {
        context.expect("dec_ttl", Prerequisite::Ip)
    }
}

parameters! {
    /// `dec_ttl(ID,...)`: as [`DecTtl`], but tells the given controllers.
    ///
    /// With no ids, as OVN writes it, it tells nobody. `ovs-ofctl` prints that as `dec_ttl()` but
    /// reads the text as [`DecTtl`], so this crate calls it `dec_ttl_silent`.
    pub struct DecTtlNotify<'a> {
        new(
            /// The ids of the controllers.
            controllers: List<'a, u16> as &'a [u16],
        )
    }
}

impl<'a> Kind<'a> for DecTtlNotify<'a> {
    const FORMS: &'static [Form] = &[Form::nicira(21, 16).or_longer()];
    const ROLE: Role = Role::Deferrable;
    const SYNTAX: &'static [Syntax] = &[("dec_ttl_silent", |parser, item| {
        syntax::flag(item)?;
        parser.emit(item, DecTtlNotify::new(&[]))
    })];

    fn decode(_: Form, body: &mut Decoder<'a, '_>) -> Decoded<Self> {
        let count = body.u16()?;
        body.zeros(4)?;
        let controllers = List::read_counted(body, count)?;
        Ok(Self { controllers })
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        out.record(Self::FORMS[0], |out| {
            // So many that this overflows make the action too long, which is refused.
            out.put_u16(self.controllers().count() as u16);
            out.put_u32(0);
            self.controllers().for_each(|id| out.put_u16(id));
            Ok(())
        })
    }

    fn print(&self, f: &mut Formatter<'_>, _: &dyn PortNames) -> fmt::Result {
        if self.controllers().next().is_none() {
            return f.write_str("dec_ttl_silent");
        }
        let mut ids = Options::after(f, "dec_ttl(")?;
        self.controllers()
            .try_for_each(|id| write!(ids.item()?, "{id}"))?;
        ids.close()
    }

    fn check(&self, context: &mut Context) -> Checked {
        DecTtl.check(context)
    }
}
