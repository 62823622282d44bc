//! Actions that pick one of several ports or links by a hash.

use super::context::writable;
use super::output::check_destination;
use super::prelude::*;
use crate::field::IN_PORT;

keywords! {
    /// The parts of a packet that [`Bundle`] and [`Multipath`] hash.
    pub enum HashFields: u16, "hash" {
        /// The Ethernet source.
        EthSrc = 0, "eth_src",
        /// Ethernet and IP addresses and TCP ports, the same in both directions.
        SymmetricL4 = 1, "symmetric_l4",
        /// IP addresses and protocol and TCP and SCTP ports, the same in both directions.
        SymmetricL3L4 = 2, "symmetric_l3l4",
        /// As `SymmetricL3L4`, with UDP ports too.
        SymmetricL3L4Udp = 3, "symmetric_l3l4+udp",
        /// The IP source.
        NwSrc = 4, "nw_src",
        /// The IP destination.
        NwDst = 5, "nw_dst",
        /// IP addresses, the same in both directions.
        SymmetricL3 = 6, "symmetric_l3",
    }
}

keywords! {
    /// How [`Bundle`] picks among its live members.
    pub enum BundleAlgorithm: u16, "algorithm" {
        /// The first.
        ActiveBackup = 0, "active_backup",
        /// By highest random weight, which moves few flows when a member fails.
        HighestRandomWeight = 1, "hrw",
    }
}

keywords! {
    /// How [`Multipath`] turns a hash into a link.
    pub enum MultipathAlgorithm: u16, "algorithm" {
        /// The remainder of the hash.
        Modulo = 0, "modulo_n",
        /// The range in which the hash lies.
        HashThreshold = 1, "hash_threshold",
        /// By highest random weight.
        HighestRandomWeight = 2, "hrw",
        /// By hashing until the result is in range.
        IterativeHash = 3, "iter_hash",
    }
}

parameters! {
    /// `bundle(...)` and `bundle_load(...)`: picks a live port, and outputs to it or stores it.
    pub struct Bundle<'a> {
        new(
            /// What to hash.
            fields: HashFields,
            /// How to pick.
            algorithm: BundleAlgorithm,
            /// The ports, at most 2048.
            members: List<'a, Port> as &'a [Port],
        )
        /// The seed of the hash.
        basis, with_basis: u16 = 0,
        /// At least 16 bits in which to store the port's number, in place of the output.
        target, with_target: Option<Subfield> as Subfield = None,
    }
}

const BUNDLE: Form = Form::nicira(12, 32).or_longer();
const BUNDLE_LOAD: Form = Form::nicira(13, 32).or_longer();
const MAX_MEMBERS: usize = 2048;

impl Bundle<'_> {
    fn parse(parser: &mut Parser<'_>, item: &Pair<'_>, loads: bool) -> Parsed {
        let shape = if loads {
            "bundle_load(FIELDS,BASIS,ALGORITHM,ofport,FIELD[],members:PORT,...)"
        } else {
            "bundle(FIELDS,BASIS,ALGORITHM,ofport,members:PORT,...)"
        };
        let ([fields, basis, algorithm, kind], mut rest) = syntax::words(item.value, shape)?;
        let mut target = None;
        if loads {
            let ([bits], after) = syntax::words(rest, shape)?;
            target = Some(Subfield::parse(bits)?);
            rest = after;
        }
        let (label, mut rest) = syntax::split_word(rest, b": ")?;
        let is_label = ["members", "slaves"]
            .iter()
            .any(|l| l.eq_ignore_ascii_case(label));
        if !is_label || !kind.eq_ignore_ascii_case("ofport") {
            return Err(syntax::bad_syntax(item.text, shape));
        }
        let mut members = Vec::new();
        while !rest.is_empty() && members.len() <= MAX_MEMBERS {
            let member;
            (member, rest) = syntax::split_word(rest, b", []")?;
            if !member.is_empty() {
                members.push(parse_port(member)?);
            }
        }
        let fields = HashFields::parse(fields)?;
        let mut action = Bundle::new(fields, BundleAlgorithm::parse(algorithm)?, &members);
        action.basis = syntax::decimal(basis, "the basis")?;
        action.target = target;
        parser.emit(item, action)
    }

    fn put_member(member: &Port, out: &mut Encoder<'_>) -> Checked {
        ensure!(
            member.number() != PortNo::CONTROLLER,
            "the controller cannot be a member of a bundle",
            "remove it"
        );
        if member.number() != PortNo::ANY {
            check_destination(member)?;
        }
        out.port16(member)
    }
}

impl<'a> Kind<'a> for Bundle<'a> {
    const FORMS: &'static [Form] = &[BUNDLE, BUNDLE_LOAD];
    const SYNTAX: &'static [Syntax] = &[
        ("bundle", |parser, item| Self::parse(parser, item, false)),
        ("bundle_load", |parser, item| {
            Self::parse(parser, item, true)
        }),
    ];

    fn decode(form: Form, body: &mut Decoder<'a, '_>) -> Decoded<Self> {
        let algorithm = BundleAlgorithm::from_wire(body.u16()?)?;
        let (fields, basis) = (HashFields::from_wire(body.u16()?)?, body.u16()?);
        if body.short_field()? != IN_PORT {
            return Err(Opaque);
        }
        let count = body.u16()?;
        let target = (form == BUNDLE_LOAD)
            .then(|| body.packed_subfield())
            .transpose()?;
        body.zeros(if target.is_some() { 4 } else { 10 })?;
        Ok(Self {
            fields,
            algorithm,
            members: List::read_counted(body, count)?,
            basis,
            target,
        })
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        let count = self.members().count();
        ensure!(
            count <= MAX_MEMBERS,
            "a bundle has too many members",
            "the most is {MAX_MEMBERS}"
        );
        let (form, zeros) = match self.target {
            Some(_) => (BUNDLE_LOAD, 4),
            None => (BUNDLE, 10),
        };
        out.record(form, |out| {
            out.put_u16(self.algorithm.to_wire());
            out.put_u16(self.fields.to_wire());
            out.put_u16(self.basis);
            out.short_field(*IN_PORT)?;
            out.put_u16(count as u16);
            if let Some(target) = self.target {
                ensure!(
                    target.bits() >= 16,
                    "{target} cannot hold a port's number",
                    "give at least 16 bits"
                );
                writable(target.field())?;
                out.packed_subfield(target)?;
            }
            out.put_bytes(0, zeros);
            self.members()
                .try_for_each(|member| Self::put_member(&member, out))
        })
    }

    fn print(&self, f: &mut Formatter<'_>, names: &dyn PortNames) -> fmt::Result {
        let word = if self.target.is_some() {
            "bundle_load"
        } else {
            "bundle"
        };
        write!(
            f,
            "{word}({},{},{},ofport,",
            self.fields, self.basis, self.algorithm
        )?;
        self.target
            .map_or(Ok(()), |target| write!(f, "{target},"))?;
        let mut members = Options::after(f, "members:")?;
        self.members()
            .try_for_each(|port| syntax::print_port(members.item()?, &port, names))?;
        members.close()
    }

    fn check(&self, context: &mut Context) -> Checked {
        self.target
            .map_or(Ok(()), |target| context.require_field(target.field()))
    }
}

parameters! {
    /// `multipath(...)`: picks a link by a hash, and stores its number, counting from 0.
    #[derive(Copy, Eq)]
    pub struct Multipath {
        new(
            /// What to hash.
            fields: HashFields,
            /// How to pick.
            algorithm: MultipathAlgorithm,
            /// How many links there are, from 1 to 65536.
            links: u32,
            /// Where to store the number.
            target: Subfield as impl Into<Subfield>,
        )
        /// The seed of the hash.
        basis, with_basis: u16 = 0,
        /// For [`MultipathAlgorithm::IterativeHash`], the most links that there will ever be.
        argument, with_argument: u32 = 0,
    }
}

impl Kind<'_> for Multipath {
    const FORMS: &'static [Form] = &[Form::nicira(10, 32)];
    const SYNTAX: &'static [Syntax] = &[("multipath", |parser, item| {
        const SHAPE: &str = "multipath(FIELDS,BASIS,ALGORITHM,LINKS,ARGUMENT,FIELD[])";
        let ([fields, basis, algorithm, links, argument, target], "") =
            syntax::words(item.value, SHAPE)?
        else {
            return Err(syntax::bad_syntax(item.text, SHAPE));
        };
        let action = Self {
            fields: HashFields::parse(fields)?,
            basis: syntax::decimal(basis, "the basis")?,
            algorithm: MultipathAlgorithm::parse(algorithm)?,
            links: syntax::decimal(links, "the links")?,
            argument: syntax::decimal(argument, "the argument")?,
            target: Subfield::parse(target)?,
        };
        parser.emit(item, action)
    })];

    fn decode(_: Form, body: &mut Decoder<'_, '_>) -> Decoded<Self> {
        let (fields, basis) = (HashFields::from_wire(body.u16()?)?, body.u16()?);
        body.zeros(2)?;
        let algorithm = MultipathAlgorithm::from_wire(body.u16()?)?;
        let (last_link, argument) = (body.u16()?, body.u32()?);
        body.zeros(2)?;
        let action = Self::new(
            fields,
            algorithm,
            u32::from(last_link) + 1,
            body.packed_subfield()?,
        );
        Ok(action.with_basis(basis).with_argument(argument))
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        let Self { links, target, .. } = *self;
        let most = 1 << target.bits().min(16);
        ensure!(
            (1..=most).contains(&links),
            "`multipath` cannot pick among {links} links",
            "with {target} it takes from 1 to {most}"
        );
        writable(target.field())?;
        out.record(Self::FORMS[0], |out| {
            let (fields, algorithm) = (self.fields.to_wire(), self.algorithm.to_wire());
            for half in [fields, self.basis, 0, algorithm, (links - 1) as u16] {
                out.put_u16(half);
            }
            out.put_u32(self.argument);
            out.put_u16(0);
            out.packed_subfield(target)
        })
    }

    fn print(&self, f: &mut Formatter<'_>, _: &dyn PortNames) -> fmt::Result {
        write!(
            f,
            "multipath({},{},{},",
            self.fields, self.basis, self.algorithm
        )?;
        write!(f, "{},{},{})", self.links, self.argument, self.target)
    }

    fn check(&self, context: &mut Context) -> Checked {
        context.require_field(self.target.field())
    }
}
